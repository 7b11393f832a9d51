"""Which edges, features and nodes a trained model's prediction rests on."""

from edgewise.nn.explain.gnnexplainer import GNNExplainer, HeteroGNNExplainer
from edgewise.nn.explain.pgexplainer import HeteroPGExplainer, PGExplainer
from edgewise.nn.explain.subgraphx import HeteroSubgraphX, SubgraphX

__all__ = [
    "GNNExplainer",
    "HeteroGNNExplainer",
    "HeteroPGExplainer",
    "HeteroSubgraphX",
    "PGExplainer",
    "SubgraphX",
]
