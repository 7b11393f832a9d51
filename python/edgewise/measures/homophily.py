"""How often edges join nodes of one class. `y` holds the class of each node."""

from torch import Tensor

from edgewise.graph import DGLGraph
from edgewise.measures.labels import classes_of, shares, undirected_edges
from edgewise.structure.ids import id_bound


def edge_homophily(graph: DGLGraph, y: Tensor) -> float:
    """The share of edges whose two ends have the same class (Zhu et al., 2020).

    Args:
        graph: A graph with one node type and one edge type.
        y: The class of each node, as integers of shape (nodes,).

    Returns:
        The measure, as a float. A higher one means that edges say more about classes.

    >>> g = dgl.to_bidirected(dgl.graph(([0, 1, 2], [1, 2, 3])))
    >>> round(dgl.edge_homophily(g, torch.tensor([0, 0, 1, 1])), 3)
    0.667
    """
    y = classes_of(graph, y, "edge_homophily")
    src, dst = graph.edges()
    return float((y[src] == y[dst]).double().mean())


def node_homophily(graph: DGLGraph, y: Tensor) -> float:
    """The mean share of a node's predecessors that have its class (Pei et al., 2020).

    A node without predecessors counts as 0.

    Args:
        graph: A graph with one node type and one edge type.
        y: The class of each node, as integers of shape (nodes,).

    Returns:
        The measure, as a float. A higher one means that edges say more about classes.

    >>> g = dgl.to_bidirected(dgl.graph(([0, 1, 2], [1, 2, 3])))
    >>> round(dgl.node_homophily(g, torch.tensor([0, 0, 1, 1])), 3)
    0.75
    """
    alike = _alike_predecessors(graph, classes_of(graph, y, "node_homophily"))
    return float((alike / graph.in_degrees().clamp(min=1)).mean())


def linkx_homophily(graph: DGLGraph, y: Tensor) -> float:
    """Σₖ max(0, hₖ - nₖ / n) / (C - 1), over the classes 0 to C - 1 (Lim et al., 2021).

    hₖ is the share of the edges into class k that come from it, and nₖ its number of nodes.

    Args:
        graph: A graph with one node type and one edge type.
        y: The class of each node, as integers of shape (nodes,).

    Returns:
        The measure, as a float. A higher one means that edges say more about classes.

    >>> g = dgl.to_bidirected(dgl.graph(([0, 1, 2], [1, 2, 3])))
    >>> round(dgl.linkx_homophily(g, torch.tensor([0, 0, 1, 1])), 3)
    0.333
    """
    y = classes_of(graph, y, "linkx_homophily")
    count = id_bound(y, "y", "linkx_homophily")
    present = y.unique(return_inverse=True)[1]
    entering = present.bincount(graph.in_degrees().double()).clamp(min=1)
    within = present.bincount(_alike_predecessors(graph, y)) / entering
    return float((within - shares(y)).clamp(min=0).sum() / (count - 1))


def adjusted_homophily(graph: DGLGraph, y: Tensor) -> float:
    """(h - Σₖ pₖ²) / (1 - Σₖ pₖ²), which is 0 if edges ignore classes (Platonov et al., 2023).

    h is the edge homophily and pₖ the share of edge ends in class k, both in the simple undirected
    graph.

    Args:
        graph: A graph with one node type and one edge type.
        y: The class of each node, as integers of shape (nodes,).

    Returns:
        The measure, as a float. A higher one means that edges say more about classes.

    >>> g = dgl.to_bidirected(dgl.graph(([0, 1, 2], [1, 2, 3])))
    >>> round(dgl.adjusted_homophily(g, torch.tensor([0, 0, 1, 1])), 3)
    0.333
    """
    y = classes_of(graph, y, "adjusted_homophily")
    src, dst = undirected_edges(graph)
    by_chance = shares(y[dst]).square().sum()
    return float(((y[src] == y[dst]).double().mean() - by_chance) / (1 - by_chance))


def _alike_predecessors(graph: DGLGraph, y: Tensor) -> Tensor:
    src, dst = graph.edges()
    return dst[y[src] == y[dst]].bincount(minlength=len(y)).double()
