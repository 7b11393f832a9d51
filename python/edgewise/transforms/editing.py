"""Adds and removes nodes and edges on a copy of a graph."""

from collections.abc import Mapping

from torch import Tensor

from edgewise.graph.dglgraph import DGLGraph
from edgewise.structure.ids import Ids
from edgewise.structure.schema import Etype


def add_nodes(
    g: DGLGraph, num: int, data: Mapping[str, Tensor] | None = None, ntype: str | None = None
) -> DGLGraph:
    """A copy with more nodes. In a batch, they join the last graph.

    Args:
        g: The graph.
        num: How many to add.
        data: Their features by name. Initializers fill in the others. By default initializers fill
            in all.
        ntype: The node type. By default, the only one.

    Returns:
        A new graph. The given one is not changed.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.add_nodes(g, 2).num_nodes()
    6
    """
    g = g.clone()
    g.add_nodes(num, data, ntype)
    return g


def add_edges(
    g: DGLGraph,
    u: Ids,
    v: Ids,
    data: Mapping[str, Tensor] | None = None,
    etype: Etype | None = None,
) -> DGLGraph:
    """A copy with more edges, and any nodes that they need.

    They take the highest ids, so a batch becomes one graph unless they lie in its last graph.

    Args:
        g: The graph.
        u: Their sources. A single one is paired with every destination.
        v: Their destinations. A single one is paired with every source.
        data: Their features by name. Initializers fill in the others. By default initializers fill
            in all.
        etype: The edge type. By default, the only one.

    Returns:
        A new graph. The given one is not changed.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.add_edges(g, [3], [0]).edges()
    (tensor([0, 1, 1, 3]), tensor([1, 2, 3, 0]))
    """
    g = g.clone()
    g.add_edges(u, v, data, etype)
    return g


def remove_nodes(
    g: DGLGraph, nids: Ids, ntype: str | None = None, store_ids: bool = False
) -> DGLGraph:
    """A copy without some nodes and their edges. The rest are renumbered.

    Args:
        g: The graph.
        nids: The nodes to remove.
        ntype: The node type. By default, the only one.
        store_ids: Whether to keep the old ids in `NID` and `EID`. Default: False.

    Returns:
        A new graph. The given one is not changed.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.remove_nodes(g, [0]).edges()
    (tensor([0, 0]), tensor([1, 2]))
    """
    g = g.clone()
    g.remove_nodes(nids, ntype, store_ids)
    return g


def remove_edges(
    g: DGLGraph, eids: Ids, etype: Etype | None = None, store_ids: bool = False
) -> DGLGraph:
    """A copy without some edges. The rest are renumbered.

    Args:
        g: The graph.
        eids: The edges to remove.
        etype: The edge type. By default, the only one.
        store_ids: Whether to keep the old ids in `EID`. Default: False.

    Returns:
        A new graph. The given one is not changed.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.remove_edges(g, [0]).edges()
    (tensor([1, 1]), tensor([2, 3]))
    """
    g = g.clone()
    g.remove_edges(eids, etype, store_ids)
    return g
