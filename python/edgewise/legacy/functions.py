"""Functions that DGL had before 1.0."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from edgewise._deprecation import removed
from edgewise.base import ALL, ETYPE, NTYPE
from edgewise.graph import DGLGraph, batch, to_heterogeneous, to_homogeneous, unbatch
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.structure.schema import EdgesByType, NodesByType
from edgewise.structure.topology import topology_of

# Pickles of format 1 look these two up here, as when `dgl.batch` is a loader's collate_fn.
from edgewise.transforms import edge_subgraph as edge_subgraph

if TYPE_CHECKING:
    import networkx


@removed("Use dgl.batch.")
def batch_hetero(
    graphs: Iterable[DGLGraph],
    ndata: Collection[str] | None = ALL,
    edata: Collection[str] | None = ALL,
    *,
    node_attrs: Collection[str] | None = ALL,
    edge_attrs: Collection[str] | None = ALL,
) -> DGLGraph:
    """The old name of `dgl.batch`.

    Args:
        graphs: The graphs to join.
        ndata: The node features to keep, or None for none. Default: all.
        edata: The same for edge features. Default: all.
        node_attrs: The older name of `ndata`. Default: all.
        edge_attrs: The older name of `edata`. Default: all.

    Returns:
        One graph that holds them all.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.batch_hetero([g, g]).batch_size
    2
    """
    return batch(graphs, ndata, edata, node_attrs=node_attrs, edge_attrs=edge_attrs)


@removed("Use dgl.unbatch.")
def unbatch_hetero(
    g: DGLGraph, node_split: NodesByType | None = None, edge_split: EdgesByType | None = None
) -> list[DGLGraph]:
    """The old name of `dgl.unbatch`.

    Args:
        g: The batch.
        node_split: The number of nodes of each graph, by type. By default, the batch's own.
        edge_split: The same for edges. By default, the batch's own.

    Returns:
        A list of its graphs.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> len(dgl.unbatch_hetero(dgl.batch([g, g])))
    2
    """
    return unbatch(g, node_split, edge_split)


@removed("Use dgl.to_homogeneous.")
def to_homo(G: DGLGraph) -> DGLGraph:
    """The old name of `dgl.to_homogeneous`. It keeps no features.

    Args:
        G: A graph with types.

    Returns:
        A graph with one node type and one edge type.

    >>> dgl.to_homo(dgl.heterograph({("user", "plays", "game"): ([0], [0])})).num_nodes()
    2
    """
    return to_homogeneous(G)


@removed("Use dgl.to_heterogeneous.")
def to_hetero(
    G: DGLGraph,
    ntypes: list[str],
    etypes: list[str],
    ntype_field: str = NTYPE,
    etype_field: str = ETYPE,
    metagraph: "networkx.MultiDiGraph | None" = None,
) -> DGLGraph:
    """The old name of `dgl.to_heterogeneous`.

    Args:
        G: A graph with one type of each kind, whose features hold type ids.
        ntypes: The name of each node type id.
        etypes: The name of each edge type id.
        ntype_field: The node feature that holds the type ids. Default: "_TYPE".
        etype_field: The edge feature that holds the type ids. Default: "_TYPE".
        metagraph: Which node types each edge type joins. By default it is found from the edges.

    Returns:
        A graph with those types.

    >>> flat = dgl.to_homogeneous(dgl.heterograph({("user", "plays", "game"): ([0], [0])}))
    >>> dgl.to_hetero(flat, ["game", "user"], ["plays"]).canonical_etypes
    [('user', 'plays', 'game')]
    """
    return to_heterogeneous(G, ntypes, etypes, ntype_field, etype_field, metagraph)


@removed("Every graph is one already.")
def as_heterograph(g: DGLGraph, ntype: str = "_U", etype: str = "_E") -> DGLGraph:
    """Name the types of a graph. Since DGL 0.5 every graph is a heterograph.

    Args:
        g: A graph with one node type and one edge type.
        ntype: The name of the node type. Default: "_U".
        etype: The name of the edge type. Default: "_E".

    Returns:
        A copy with these names, or with the default names `g` itself.

    >>> dgl.as_heterograph(dgl.graph(([0], [1])), "user", "follows").canonical_etypes
    [('user', 'follows', 'user')]
    """
    if (ntype, etype) == ("_U", "_E"):
        return g
    return DGLGraph(topology_of(g), [ntype], [etype], node_frames_of(g), edge_frames_of(g))


@removed("Use the graph as it is.")
def as_immutable_graph(hg: DGLGraph) -> DGLGraph:
    """Does nothing. Since DGL 0.5 there is one kind of graph.

    Args:
        hg: A graph.

    Returns:
        The graph itself.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.as_immutable_graph(g) is g
    True
    """
    return hg
