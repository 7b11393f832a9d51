"""How much a neighbour's class tells of a node's: I(a; b) / H(a) for the classes a, b of an edge.

From Platonov et al., 2023. Edges are those of the simple undirected graph, and `y` holds the class
of each node. `eps` is DGL's guard against log 0; it has no effect, as only pairs that occur count.
"""

from torch import Tensor

from edgewise.graph import DGLGraph
from edgewise.measures.labels import classes_of, shares, undirected_edges


def edge_label_informativeness(graph: DGLGraph, y: Tensor, eps: float = 1e-8) -> float:
    """The informativeness when every edge is as likely."""
    y = classes_of(graph, y, "edge_label_informativeness")
    return _informativeness(y, *undirected_edges(graph), None)


def node_label_informativeness(graph: DGLGraph, y: Tensor, eps: float = 1e-8) -> float:
    """The informativeness when a node is drawn uniformly, and then one of its edges."""
    y = classes_of(graph, y, "node_label_informativeness")
    src, dst = undirected_edges(graph)
    return _informativeness(y, src, dst, src.bincount().double().reciprocal()[src])


def _informativeness(y: Tensor, src: Tensor, dst: Tensor, weights: Tensor | None) -> float:
    classes, y = y.unique(return_inverse=True)
    own, other = y[src], y[dst]
    first, second, joint = (
        _entropy(shares(keys, weights)) for keys in (own, other, own * len(classes) + other)
    )
    return float((first + second - joint) / first)


def _entropy(probabilities: Tensor) -> Tensor:
    return -probabilities.xlogy(probabilities).sum()
