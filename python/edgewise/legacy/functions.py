"""Functions that DGL had before 1.0, and old keywords of those that it still has."""

from typing import Any

from edgewise import function, transforms
from edgewise.base import ETYPE, NTYPE
from edgewise.function import MessageFunction
from edgewise.graph import DGLGraph, batching, to_heterogeneous, to_homogeneous, unbatch
from edgewise.legacy._deprecation import removed, with_old_keywords

batch = with_old_keywords(
    batching.batch,
    node_attrs=lambda names: {"ndata": names},
    edge_attrs=lambda names: {"edata": names},
)
edge_subgraph = with_old_keywords(
    transforms.edge_subgraph, preserve_nodes=lambda preserve: {"relabel_nodes": not preserve}
)
# Pickle finds a function by its module, as when `dgl.batch` is a spawned loader's collate_fn.
batch.__module__ = edge_subgraph.__module__ = __name__


@removed("Use dgl.batch.")
def batch_hetero(*args: Any, **kwargs: Any) -> DGLGraph:
    """`batch`."""
    return batch(*args, **kwargs)


@removed("Use dgl.unbatch.")
def unbatch_hetero(*args: Any, **kwargs: Any) -> list[DGLGraph]:
    """`unbatch`."""
    return unbatch(*args, **kwargs)


@removed("Use dgl.to_homogeneous.")
def to_homo(G: DGLGraph) -> Any:
    """`to_homogeneous`, without features."""
    return to_homogeneous(G)


@removed("Use dgl.to_heterogeneous.")
def to_hetero(
    G: DGLGraph,
    ntypes: list[str],
    etypes: list[str],
    ntype_field: str = NTYPE,
    etype_field: str = ETYPE,
    metagraph: Any = None,
) -> DGLGraph:
    """`to_heterogeneous`."""
    return to_heterogeneous(G, ntypes, etypes, ntype_field, etype_field, metagraph)


@removed("Every graph is one already.")
def as_heterograph(g: DGLGraph, ntype: str = "_U", etype: str = "_E") -> DGLGraph:
    """The graph itself."""
    return g


@removed("Use the graph as it is.")
def as_immutable_graph(hg: DGLGraph) -> DGLGraph:
    """The graph itself."""
    return hg


@removed("Use fn.copy_u.")
def copy_src(src: str, out: str) -> MessageFunction:
    """`copy_u`."""
    return function.copy_u(src, out)


@removed("Use fn.copy_e.")
def copy_edge(edge: str, out: str) -> MessageFunction:
    """`copy_e`."""
    return function.copy_e(edge, out)


@removed("Use fn.u_mul_e.")
def src_mul_edge(src: str, edge: str, out: str) -> MessageFunction:
    """`u_mul_e`."""
    return function.u_mul_e(src, edge, out)


for _module in (function, function.message):
    vars(_module).update(copy_src=copy_src, copy_edge=copy_edge, src_mul_edge=src_mul_edge)
