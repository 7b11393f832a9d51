"""Makes graphs and blocks from edges."""

from collections.abc import Mapping, Sequence

import torch

from edgewise._kernels.devices import Device
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph, assemble, from_topology
from edgewise.graph.edge_data import EdgeData, read_topology
from edgewise.structure.schema import HOMOGENEOUS, CanonicalEtype, Schema


def graph(
    data: EdgeData,
    *,
    num_nodes: int | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
    row_sorted: bool = False,
    col_sorted: bool = False,
) -> DGLGraph:
    """Make a graph with one node type and one edge type.

    Args:
        data: The edges, as (sources, destinations), or as ("csr" or "csc", (indptr, indices,
            edge_ids)), where empty edge ids mean 0, 1, 2 and so on. Tensors are shared, not copied.
        num_nodes: The number of nodes. By default, one more than the largest id.
        idtype: torch.int32 or torch.int64. By default, that of the given tensors, or else int64.
        device: Where the graph goes. By default, where the given tensors are, or else torch's
            default device.
        row_sorted: A hint that the sources ascend. It is not needed. Default: False.
        col_sorted: A hint that each source's destinations ascend. It is not needed. Default: False.

    Returns:
        The graph. Its edges are numbered in the order given.

    >>> g = dgl.graph(([0, 0, 1], [1, 2, 2]), num_nodes=4)
    >>> g.num_nodes(), g.in_degrees()
    (4, tensor([0, 1, 2, 0]))
    """
    return _build(HOMOGENEOUS, [data], [num_nodes], idtype, device, "graph")


def heterograph(
    data_dict: Mapping[CanonicalEtype, EdgeData],
    num_nodes_dict: Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Make a graph with several types of nodes or edges.

    Args:
        data_dict: For each (source type, edge type, destination type), its edges as `graph` takes
            them.
        num_nodes_dict: The number of nodes of each type. By default, one more than its largest id.
        idtype: torch.int32 or torch.int64. By default, that of the given tensors, or else int64.
        device: Where the graph goes. By default, where the given tensors are, or else torch's
            default device.

    Returns:
        The graph. Its types are numbered in sorted order.

    >>> g = dgl.heterograph({("user", "plays", "game"): ([0, 1, 2], [0, 0, 1])})
    >>> g.num_nodes("user"), g.num_nodes("game")
    (3, 2)
    """
    etypes, sizes = _edge_types(data_dict, "heterograph"), num_nodes_dict or {}
    ntypes = sorted({*sizes, *[etype[0] for etype in etypes], *[etype[2] for etype in etypes]})
    data, counts = [data_dict[etype] for etype in etypes], [sizes.get(ntype) for ntype in ntypes]
    return _build(Schema(ntypes, etypes), data, counts, idtype, device, "heterograph")


def bipartite(
    data: EdgeData,
    etype: CanonicalEtype,
    sizes: tuple[int, int],
    idtype: torch.dtype | None,
    device: Device | None,
    caller: str,
) -> DGLGraph:
    """A graph of one relation, whose node types are its source type and its destination type."""
    _edge_types({etype: data}, caller)
    if etype[0] != etype[2]:
        return _build(Schema([etype[0], etype[2]], [etype]), [data], sizes, idtype, device, caller)
    if sizes[0] != sizes[1]:
        raise DGLError(f"{caller}: the type {etype[0]!r} cannot have both of the sizes {sizes}.")
    return _build(Schema([etype[0]], [etype]), [data], sizes[:1], idtype, device, caller)


def create_block(
    data_dict: EdgeData | Mapping[CanonicalEtype, EdgeData],
    num_src_nodes: int | Mapping[str, int] | None = None,
    num_dst_nodes: int | Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
    node_count_check: bool = True,
) -> DGLGraph:
    """Make a block: a graph whose source and destination nodes are numbered separately.

    Args:
        data_dict: The edges as `graph` takes them, or a dict of them as `heterograph` does.
        num_src_nodes: The number of sources, or a dict by type. By default, one more than the
            largest id.
        num_dst_nodes: The number of destinations, likewise by default.
        idtype: torch.int32 or torch.int64. By default, that of the given tensors, or else int64.
        device: Where the graph goes. By default, where the given tensors are, or else torch's
            default device.
        node_count_check: A hint. Ids are always checked. Default: True.

    Returns:
        The block.

    >>> block = dgl.create_block(([0, 1, 2], [0, 0, 1]))
    >>> block.num_src_nodes(), block.num_dst_nodes()
    (3, 2)
    """
    if not isinstance(data_dict, Mapping):
        data_dict = {("_N", "_E", "_N"): data_dict}
    etypes = _edge_types(data_dict, "create_block")
    ntypes, counts = [], []
    for end, sizes in ((0, num_src_nodes), (2, num_dst_nodes)):
        used = {etype[end] for etype in etypes}
        if not isinstance(sizes, Mapping) and sizes is not None and len(used) > 1:
            raise DGLError(f"create_block: give the node counts of {sorted(used)} as a dict.")
        by_type = sizes if isinstance(sizes, Mapping) else dict.fromkeys(used, sizes)
        ntypes.append(sorted({*by_type, *used}))
        counts += [by_type.get(ntype) for ntype in ntypes[-1]]
    schema = Schema(ntypes[0] + ntypes[1], etypes, len(ntypes[0]))
    data = [data_dict[etype] for etype in etypes]
    return _build(schema, data, counts, idtype, device, "create_block")


def block_to_graph(block: DGLGraph) -> DGLGraph:
    """Turn a block into an ordinary graph whose node types end in "_src" and "_dst".

    Args:
        block: The block.

    Returns:
        A graph with the same edges and features.

    >>> dgl.block_to_graph(dgl.create_block(([0, 1], [0, 0]))).ntypes
    ['_N_src', '_N_dst']
    """
    if not block.is_block:
        raise DGLError("block_to_graph: the graph is not a block.")
    ntypes = [f"{name}_src" for name in block.srctypes] + [f"{name}_dst" for name in block.dsttypes]
    etypes = [(f"{u}_src", name, f"{v}_dst") for u, name, v in block.canonical_etypes]
    twin = block.local_var()
    return assemble(
        Schema(ntypes, etypes), twin._graph.relations, twin._node_frames, twin._edge_frames
    )


def _edge_types(data_dict: object, caller: str) -> list[CanonicalEtype]:
    if not isinstance(data_dict, Mapping) or len(data_dict) == 0:
        raise DGLError(f"{caller}: give a dict with the edges of at least one edge type.")
    for key in data_dict:
        if not (isinstance(key, tuple) and len(key) == 3 and all(isinstance(x, str) for x in key)):
            raise DGLError(
                f"{caller}: the key {key!r} must be three strings: "
                "(source type, edge type, destination type)."
            )
    return sorted(data_dict)


def _build(
    schema: Schema,
    data: Sequence[EdgeData],
    node_counts: Sequence[int | None],
    idtype: torch.dtype | None,
    device: Device | None,
    caller: str,
) -> DGLGraph:
    return from_topology(read_topology(schema, data, node_counts, idtype, device, caller))
