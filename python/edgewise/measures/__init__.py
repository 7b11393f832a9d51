"""Statistics of labelled graphs. One that is undefined, as without edges, is NaN."""

from edgewise.measures.homophily import (
    adjusted_homophily,
    edge_homophily,
    linkx_homophily,
    node_homophily,
)
from edgewise.measures.informativeness import (
    edge_label_informativeness,
    node_label_informativeness,
)

__all__ = [
    "adjusted_homophily",
    "edge_homophily",
    "edge_label_informativeness",
    "linkx_homophily",
    "node_homophily",
    "node_label_informativeness",
]
