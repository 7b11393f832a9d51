"""The nodes or edges of a graph in the order of a search, as a tuple of frontiers."""

from typing import Literal, overload

import numpy as np
import torch
from torch import Tensor

from edgewise._collector import without_collecting
from edgewise._kernels.traversal import Frontiers, breadth_first, depth_first, topological
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.structure.ids import Ids
from edgewise.structure.relation import Relation
from edgewise.structure.topology import topology_of

Steps = tuple[Tensor, ...]
"""A tensor for each frontier."""


def bfs_nodes_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Steps:
    """The sources, then the nodes one edge away from them, then those two away, and so on.

    Args:
        graph: A graph with one relation, within one node type.
        source: The node or nodes to start from.
        reverse: Whether to go against the edges. Default: False.

    Returns:
        A vector of node ids for each frontier.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.bfs_nodes_generator(g, 0)
    (tensor([0]), tensor([1]), tensor([2, 3]))
    """
    found = breadth_first(*_start(graph, source, "bfs_nodes_generator"), reverse, False)
    return _ids(graph, found)


def bfs_edges_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Steps:
    """The edges by which a breadth-first search first reaches each frontier of nodes.

    Args:
        graph: A graph with one relation, within one node type.
        source: The node or nodes to start from.
        reverse: Whether to go against the edges. Default: False.

    Returns:
        A vector of edge ids for each frontier.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.bfs_edges_generator(g, 0)
    (tensor([0]), tensor([1, 2]))
    """
    return _ids(graph, breadth_first(*_start(graph, source, "bfs_edges_generator"), reverse, True))


def topological_nodes_generator(graph: DGLGraph, reverse: bool = False) -> Steps:
    """Each node, in the frontier after the last of its predecessors. A cycle is refused.

    Args:
        graph: A graph with one relation, within one node type.
        reverse: Whether to go against the edges. Default: False.

    Returns:
        A vector of node ids for each frontier.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.topological_nodes_generator(g)
    (tensor([0]), tensor([1]), tensor([2, 3]))
    """
    return _ids(graph, topological(_relation(graph, "topological_nodes_generator"), reverse))


def dfs_edges_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Steps:
    """The tree edges of a depth-first search. Frontier i has the i-th edge from every source.

    Args:
        graph: A graph with one relation, within one node type.
        source: The node or nodes to start from.
        reverse: Whether to go against the edges. Default: False.

    Returns:
        A vector of edge ids for each frontier.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.dfs_edges_generator(g, 0)
    (tensor([0]), tensor([1]), tensor([2]))
    """
    found = depth_first(*_start(graph, source, "dfs_edges_generator"), reverse, False, False)
    return _ids(graph, found)


@overload
def dfs_labeled_edges_generator(
    graph: DGLGraph,
    source: Ids,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    return_labels: Literal[True] = True,
) -> tuple[Steps, Steps]: ...
@overload
def dfs_labeled_edges_generator(
    graph: DGLGraph,
    source: Ids,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    *,
    return_labels: Literal[False],
) -> Steps: ...
@overload
def dfs_labeled_edges_generator(
    graph: DGLGraph,
    source: Ids,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    return_labels: bool = True,
) -> Steps | tuple[Steps, Steps]: ...
def dfs_labeled_edges_generator(
    graph: DGLGraph,
    source: Ids,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    return_labels: bool = True,
) -> Steps | tuple[Steps, Steps]:
    """Like `dfs_edges_generator`, with labels. That of a tree edge is 0.

    Args:
        graph: A graph with one relation, within one node type.
        source: The node or nodes to start from.
        reverse: Whether to go against the edges. Default: False.
        has_reverse_edge: Whether a tree edge comes again, as 1, when the search goes back along it.
            Default: False.
        has_nontree_edge: Whether an edge to a node already seen comes too, as 2. Default: False.
        return_labels: Whether to return a pair, of the frontiers and their labels. Default: True.

    Returns:
        A vector of edge ids for each frontier. With `return_labels`, a pair of those and of their
        labels.

    >>> dgl.dfs_labeled_edges_generator(dgl.graph(([0], [1])), 0, has_reverse_edge=True)
    ((tensor([0]), tensor([0])), (tensor([0]), tensor([1])))
    """
    start = _start(graph, source, "dfs_labeled_edges_generator")
    found = depth_first(*start, reverse, has_reverse_edge, has_nontree_edge)
    if not return_labels:
        return _ids(graph, found)
    return _ids(graph, found), _split(found.labels, found.sizes, graph.device, torch.int64)


def _relation(graph: DGLGraph, caller: str) -> Relation:
    topology = topology_of(graph, caller)
    (u, v), *others = topology.schema.ends
    if others or u != v:
        raise DGLError(
            f"{caller}: the graph must be homogeneous, but has the relations "
            f"{graph.canonical_etypes}. Use dgl.to_homogeneous."
        )
    return topology.relations[0]


def _start(graph: DGLGraph, source: Ids, caller: str) -> tuple[Relation, Tensor]:
    relation = _relation(graph, caller)
    return relation, topology_of(graph).ids(source, relation.num_src, "source", caller)


def _ids(graph: DGLGraph, found: Frontiers) -> Steps:
    return _split(found.ids, found.sizes, graph.device, graph.idtype)


def _split(
    values: np.ndarray, sizes: np.ndarray, device: torch.device, dtype: torch.dtype
) -> Steps:
    with without_collecting():
        return tuple(torch.from_numpy(values).to(device, dtype).split_with_sizes(sizes.tolist()))
