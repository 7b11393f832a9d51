"""Passes messages frontier by frontier. The functions are those of `DGLGraph.update_all`."""

from collections.abc import Iterable
from typing import Literal

from edgewise.graph.dglgraph import DGLGraph
from edgewise.messages.udf import Message, NodeFunction, Reduce
from edgewise.structure.ids import Ids
from edgewise.traversal.generators import (
    bfs_nodes_generator,
    dfs_labeled_edges_generator,
    topological_nodes_generator,
)


def prop_nodes(
    graph: DGLGraph,
    nodes_generator: Iterable[Ids],
    message_func: Message,
    reduce_func: Reduce,
    apply_node_func: NodeFunction | Literal["default"] | None = None,
) -> None:
    """Call `pull` on each set of nodes in turn.

    Args:
        graph: The graph.
        nodes_generator: The sets of nodes.
        message_func: Makes the messages, as in `update_all`.
        reduce_func: Reduces them at each node.
        apply_node_func: Runs on the reduced values. By default they are stored as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0])
    >>> dgl.prop_nodes(g, [[1], [2]], fn.copy_u("x", "m"), fn.sum("m", "x"))
    >>> g.ndata["x"]
    tensor([1., 1., 1., 4.])
    """
    graph.prop_nodes(nodes_generator, message_func, reduce_func, _given(apply_node_func))


def prop_edges(
    graph: DGLGraph,
    edges_generator: Iterable[Ids],
    message_func: Message,
    reduce_func: Reduce,
    apply_node_func: NodeFunction | Literal["default"] | None = None,
) -> None:
    """Call `send_and_recv` on each set of edges in turn.

    Args:
        graph: The graph.
        edges_generator: The sets of edges.
        message_func: Makes the messages, as in `update_all`.
        reduce_func: Reduces them at each node.
        apply_node_func: Runs on the reduced values. By default they are stored as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0])
    >>> dgl.prop_edges(g, [[0], [2]], fn.copy_u("x", "m"), fn.sum("m", "x"))
    >>> g.ndata["x"]
    tensor([1., 1., 3., 1.])
    """
    graph.prop_edges(edges_generator, message_func, reduce_func, _given(apply_node_func))


def prop_nodes_bfs(
    graph: DGLGraph,
    source: Ids,
    message_func: Message,
    reduce_func: Reduce,
    reverse: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_nodes` over the frontiers of `bfs_nodes_generator`.

    Args:
        graph: A graph with one relation, within one node type.
        source: The node or nodes to start from.
        message_func: Makes the messages, as in `update_all`.
        reduce_func: Reduces them at each node.
        reverse: Whether to go against the edges. Default: False.
        apply_node_func: Runs on the reduced values. By default they are stored as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0])
    >>> dgl.prop_nodes_bfs(g, 1, fn.copy_u("x", "m"), fn.sum("m", "x"))
    >>> g.ndata["x"]
    tensor([1., 1., 1., 1.])
    """
    frontiers = bfs_nodes_generator(graph, source, reverse)
    prop_nodes(graph, frontiers, message_func, reduce_func, apply_node_func)


def prop_nodes_topo(
    graph: DGLGraph,
    message_func: Message,
    reduce_func: Reduce,
    reverse: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_nodes` over the frontiers of `topological_nodes_generator`.

    Args:
        graph: A graph with one relation, within one node type.
        message_func: Makes the messages, as in `update_all`.
        reduce_func: Reduces them at each node.
        reverse: Whether to go against the edges. Default: False.
        apply_node_func: Runs on the reduced values. By default they are stored as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["depth"] = torch.zeros(4)
    >>> def deeper(nodes):
    ...     return {"depth": nodes.data["depth"] + 1}
    >>> dgl.prop_nodes_topo(g, fn.copy_u("depth", "m"), fn.max("m", "depth"), False, deeper)
    >>> g.ndata["depth"]
    tensor([1., 2., 3., 3.])
    """
    frontiers = topological_nodes_generator(graph, reverse)
    prop_nodes(graph, frontiers, message_func, reduce_func, apply_node_func)


def prop_edges_dfs(
    graph: DGLGraph,
    source: Ids,
    message_func: Message,
    reduce_func: Reduce,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_edges` over the frontiers of `dfs_labeled_edges_generator`.

    Args:
        graph: A graph with one relation, within one node type.
        source: The node or nodes to start from.
        message_func: Makes the messages, as in `update_all`.
        reduce_func: Reduces them at each node.
        reverse: Whether to go against the edges. Default: False.
        has_reverse_edge: Whether a tree edge comes again when the search goes back along it.
            Default: False.
        has_nontree_edge: Whether an edge to a node already seen comes too. Default: False.
        apply_node_func: Runs on the reduced values. By default they are stored as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0])
    >>> dgl.prop_edges_dfs(g, 1, fn.copy_u("x", "m"), fn.sum("m", "x"))
    >>> g.ndata["x"]
    tensor([1., 2., 2., 2.])
    """
    frontiers = dfs_labeled_edges_generator(
        graph, source, reverse, has_reverse_edge, has_nontree_edge, return_labels=False
    )
    prop_edges(graph, frontiers, message_func, reduce_func, apply_node_func)


def _given(func: NodeFunction | Literal["default"] | None) -> NodeFunction | None:
    return None if func == "default" else func
