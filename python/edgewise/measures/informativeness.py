"""How much a neighbour's class tells of a node's: I(a; b) / H(a) for the classes a, b of an edge.

From Platonov et al., 2023. Edges are those of the simple undirected graph, and `y` holds the class
of each node. `eps` is DGL's guard against log 0; it has no effect, as only pairs that occur count.
"""

import torch
from torch import Tensor

from edgewise._kernels.refusals import run_uncompiled
from edgewise.graph import DGLGraph
from edgewise.measures.labels import classes_of, shares, undirected_edges


def edge_label_informativeness(graph: DGLGraph, y: Tensor, eps: float = 1e-8) -> float:
    """How much a neighbour's class tells of a node's, when every edge is as likely.

    It is the mutual information of the classes at the two ends, over the entropy of one (Platonov
    et al., 2023).

    Args:
        graph: A graph with one node type and one edge type.
        y: The class of each node, as integers of shape (nodes,).
        eps: A hint against the logarithm of 0. Only pairs that occur count, so it is not needed.
            Default: 1e-08.

    Returns:
        The measure, as a float. A higher one means that edges say more about classes.

    >>> g = dgl.to_bidirected(dgl.graph(([0, 1, 2], [1, 2, 3])))
    >>> round(dgl.edge_label_informativeness(g, torch.tensor([0, 0, 1, 1])), 3)
    0.082
    """
    y = classes_of(graph, y, "edge_label_informativeness")
    src, dst = undirected_edges(graph)
    ends = torch.ones_like(src, dtype=torch.float64)
    return _informativeness(y, src, dst, ends, src.bincount(ends, len(y)))


def node_label_informativeness(graph: DGLGraph, y: Tensor, eps: float = 1e-8) -> float:
    """Like `edge_label_informativeness`, when a node is drawn first, and then one of its edges.

    Args:
        graph: A graph with one node type and one edge type.
        y: The class of each node, as integers of shape (nodes,).
        eps: A hint against the logarithm of 0. Only pairs that occur count, so it is not needed.
            Default: 1e-08.

    Returns:
        The measure, as a float. A higher one means that edges say more about classes.

    >>> g = dgl.to_bidirected(dgl.graph(([0, 1, 2], [1, 2, 3])))
    >>> round(dgl.node_label_informativeness(g, torch.tensor([0, 0, 1, 1])), 3)
    0.189
    """
    y = classes_of(graph, y, "node_label_informativeness")
    src, dst = undirected_edges(graph)
    chances = src.bincount().double().reciprocal()[src]
    return _informativeness(y, src, dst, chances, torch.ones_like(y, dtype=torch.float64))


def _informativeness(
    y: Tensor, src: Tensor, dst: Tensor, edge_weights: Tensor, node_weights: Tensor
) -> float:
    """Σ p(a, b) log(p(a, b) / (p(a) q(b))) / H(p), where q is the share of edge ends in a class."""
    run_uncompiled()
    classes, y = y.unique(return_inverse=True)
    pairs, pair_of = (y[src] * len(classes) + y[dst]).unique(return_inverse=True)
    joint = shares(pair_of, edge_weights)
    own, ends = shares(y, node_weights), shares(y, src.bincount(minlength=len(y)).double())
    independent = own[pairs // len(classes)] * ends[pairs % len(classes)]
    information = joint.xlogy(joint / independent).sum() if len(pairs) else torch.nan
    return float(information / -own.xlogy(own).sum())
