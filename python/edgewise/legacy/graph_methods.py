"""Gives DGLGraph the methods and arguments that it had before DGL 1.0."""

from typing import Any

import numpy as np

from edgewise.graph import DGLGraph, from_scipy, networkx_io
from edgewise.graph.schema import Etype
from edgewise.legacy import functions
from edgewise.legacy._deprecation import removed, with_old_keywords


@removed("Use add_edges, with all the edges at once.")
def add_edge(g: DGLGraph, u: Any, v: Any, data: Any = None, etype: Etype | None = None) -> None:
    """`add_edges`."""
    g.add_edges(u, v, data, etype)


@removed("Use has_nodes.")
def has_node(g: DGLGraph, vid: Any, ntype: str | None = None) -> Any:
    """`has_nodes`."""
    return g.has_nodes(vid, ntype)


@removed("Use has_nodes.")
def __contains__(g: DGLGraph, vid: Any) -> bool:
    return bool(g.has_nodes(vid))


@removed("Use has_edges_between.")
def has_edge_between(g: DGLGraph, u: Any, v: Any, etype: Etype | None = None) -> Any:
    """`has_edges_between`."""
    return g.has_edges_between(u, v, etype)


@removed("Use edge_ids.")
def edge_id(
    g: DGLGraph,
    u: Any,
    v: Any,
    force_multi: bool | None = None,
    return_uv: bool = False,
    etype: Etype | None = None,
) -> Any:
    """`edge_ids`. `force_multi` is an older name of `return_uv`."""
    return g.edge_ids(u, v, return_uv if force_multi is None else force_multi, etype)


@removed("Use in_degrees.")
def in_degree(g: DGLGraph, v: Any, etype: Etype | None = None) -> Any:
    """`in_degrees`."""
    return g.in_degrees(v, etype)


@removed("Use out_degrees.")
def out_degree(g: DGLGraph, u: Any, etype: Etype | None = None) -> Any:
    """`out_degrees`."""
    return g.out_degrees(u, etype)


@removed("Leave it out: every graph can be changed.")
def readonly(g: DGLGraph, readonly_state: bool = True) -> None:
    """Does nothing, as since DGL 0.5."""


@removed("Every graph can be changed.")
def is_readonly(g: DGLGraph) -> bool:
    """False, as since DGL 0.5."""
    return False


@removed("Use create_formats_.")
def create_format_(g: DGLGraph) -> None:
    """`create_formats_`."""
    g.create_formats_()


@removed("Use adj_external(transpose, scipy_fmt=fmt).")
def adjacency_matrix_scipy(
    g: DGLGraph, transpose: bool = False, fmt: str = "csr", return_edge_ids: bool | None = None
) -> Any:
    """A scipy matrix with a row per source. Its entries are 1, or the edge ids if asked for."""
    matrix = g.adj_external(transpose, scipy_fmt=fmt)
    if return_edge_ids:
        adjacency = g._adjacency()
        stored = "csc" if transpose else "csr"
        ids = adjacency.all_edge_ids() if fmt == "coo" else adjacency.stored(stored)[2]
        matrix.data = np.array(ids.numpy(force=True))
    return matrix


@removed("Use g = dgl.from_networkx(...).")
def from_networkx(
    g: DGLGraph, nx_graph: Any, node_attrs: Any = None, edge_attrs: Any = None
) -> None:
    """Become the graph that `dgl.from_networkx` makes."""
    # DGL 0.4 read the features of an undirected edge for both of its directions.
    directed = nx_graph.to_directed(as_view=True) if edge_attrs else nx_graph
    g._adopt(networkx_io.from_networkx(directed, node_attrs, edge_attrs))


@removed("Use g = dgl.from_scipy(...).")
def from_scipy_sparse_matrix(g: DGLGraph, spmat: Any, multigraph: bool | None = None) -> None:
    """Become the graph that `dgl.from_scipy` makes."""
    g._adopt(from_scipy(spmat))


for _method in (
    __contains__,
    add_edge,
    adjacency_matrix_scipy,
    create_format_,
    edge_id,
    from_networkx,
    from_scipy_sparse_matrix,
    has_edge_between,
    has_node,
    in_degree,
    out_degree,
    readonly,
):
    setattr(DGLGraph, _method.__name__, _method)
for _name, _value in {
    "is_readonly": property(is_readonly),
    "edge_subgraph": functions.edge_subgraph,
    "edge_ids": with_old_keywords(DGLGraph.edge_ids, force_multi=lambda uv: {"return_uv": uv}),
}.items():
    setattr(DGLGraph, _name, _value)
