"""Joins graphs: side by side into a batch, or on top of one another."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import torch

from edgewise._deprecation import old_keyword
from edgewise._kernels.concatenate import concatenate_compressed, concatenate_edges
from edgewise._kernels.devices import CPU
from edgewise._kernels.refusals import forbid_tracing
from edgewise._kernels.sizes import as_tensor
from edgewise._kernels.torch_private import is_plain, is_tracing
from edgewise._kernels.unsorted import UNSORTED_TERMS_OF_A_BATCH
from edgewise.base import ALL, All, is_all
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble, from_topology
from edgewise.graph.stacking import stack_features, stack_frames
from edgewise.structure.ids import check_fits
from edgewise.structure.membership import Membership
from edgewise.structure.relation import FORMATS, Relation
from edgewise.structure.topology import Members, Topology

_Names = Collection[str] | All | None

_NUMPY_TYPES = {torch.int32: np.int32, torch.int64: np.int64}
# With fewer edges in a graph, sorting them again costs less than fetching its CSR or CSC does.
_LEAST_JOINED_EDGES = 4096


def batch(
    graphs: Iterable[DGLGraph],
    ndata: _Names = ALL,
    edata: _Names = ALL,
    *,
    node_attrs: _Names = ALL,
    edge_attrs: _Names = ALL,
) -> DGLGraph:
    """Join graphs into one with a component for each, renumbered in order.

    Args:
        graphs: Graphs with the same types. The graphs of a batch among them count singly.
        ndata: The node features to keep: `ALL`, a list of names, or None. Default: all.
        edata: The same for edge features. Default: all.
        node_attrs: An old name of `ndata`. Default: all.
        edge_attrs: An old name of `edata`. Default: all.

    Returns:
        One graph, whose `batch_num_nodes()` and `batch_num_edges()` tell the parts apart.

    >>> dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))]).batch_num_nodes()
    tensor([2, 3])
    """
    if not is_all(node_attrs):
        old_keyword("batch", "node_attrs", "ndata", both=not is_all(ndata))
        ndata = node_attrs
    if not is_all(edge_attrs):
        old_keyword("batch", "edge_attrs", "edata", both=not is_all(edata))
        edata = edge_attrs
    parts, topologies = _alike(graphs, "batch")
    schema, idtype = topologies[0].schema, topologies[0].idtype
    node_frames, node_members = _join_rows([g._node_frames for g in parts], ndata, idtype, "nodes")
    edge_frames, edge_members = _join_rows([g._edge_frames for g in parts], edata, idtype, "edges")
    counts = [frame.num_rows for frame in node_frames]
    relations = [
        _join_edges([each.relations[i] for each in topologies], counts[u], counts[v])
        for i, (u, v) in enumerate(schema.ends)
    ]
    if [each for each in topologies if each.node_members or each.edge_members]:
        for i in node_members:
            node_members[i] = Membership.joined([each.members_of_nodes(i) for each in topologies])
        for i in edge_members:
            edge_members[i] = Membership.joined([each.members_of_edges(i) for each in topologies])
    topology = Topology(schema, counts, relations, node_members, edge_members)
    return from_topology(topology, node_frames, edge_frames)


def merge(graphs: Iterable[DGLGraph]) -> DGLGraph:
    """Put the edges of several graphs on one set of nodes. Later graphs' node features win.

    Args:
        graphs: Graphs with the same types.

    Returns:
        A graph with as many nodes as the largest, and the edges of all in order.

    >>> dgl.merge([dgl.graph(([0], [1])), dgl.graph(([1], [2]))]).edges()
    (tensor([0, 1]), tensor([1, 2]))
    """
    forbid_tracing()
    parts, _ = _alike(graphs, "merge")
    schema, device = parts[0]._graph.schema, parts[0].device
    node_frames = []
    for frames in zip(*[g._node_frames for g in parts], strict=True):
        merged = Frame(max(frame.num_rows for frame in frames), device)
        for frame in frames:
            merged.assign(frame, torch.arange(frame.num_rows, device=device))
        node_frames.append(merged)
    merged_relations, edge_frames = [], []
    for i, (u, v) in enumerate(schema.ends):
        relations = [g._graph.relations[i] for g in parts]
        check_fits(sum(each.num_edges for each in relations), parts[0].idtype, "edges", "merge")
        src, dst = map(torch.cat, zip(*[each.coo() for each in relations], strict=True))
        sizes = node_frames[u].num_rows, node_frames[v].num_rows
        merged_relations.append(Relation.from_edges(src, dst, *sizes, _allowed(relations)))
        edge_frames.append(stack_frames([g._edge_frames[i] for g in parts], None, "merge"))
    return assemble(schema, merged_relations, node_frames, edge_frames)


def _alike(graphs: Iterable[DGLGraph], caller: str) -> tuple[list[DGLGraph], list[Topology]]:
    """The graphs and their structures, once these are known to fit together."""
    parts = list(graphs) if isinstance(graphs, Iterable) else []
    if not parts:
        raise DGLError(f"{caller}: give a list of graphs that is not empty.")
    topologies = [g._graph for g in parts if isinstance(g, DGLGraph)]
    if len(topologies) < len(parts):
        i = [isinstance(g, DGLGraph) for g in parts].index(False)
        raise DGLError(f"{caller}: item {i} is a {type(parts[i]).__name__}, not a graph.")
    schema, idtype, device = topologies[0].schema, topologies[0].idtype, topologies[0].device
    if schema.is_block:
        raise DGLError(f"{caller}: blocks cannot be joined. Convert them with block_to_graph.")
    for i, own in enumerate(topologies):
        if own.schema is not schema and not schema.same_types(own.schema):
            raise DGLError(
                f"{caller}: all graphs must have the same types, but graph 0 has {schema.ntypes} "
                f"and {schema.canonical_etypes}, and graph {i} {parts[i].ntypes} and "
                f"{parts[i].canonical_etypes}."
            )
        if own.idtype is not idtype or own.device != device:
            raise DGLError(
                f"{caller}: graph 0 has {idtype} ids on {device}, but graph {i} has "
                f"{own.idtype} ids on {own.device}. Convert them with astype() or to()."
            )
    return parts, topologies


def _join_rows(
    frames_by_graph: list[list[Frame]], names: _Names, idtype: torch.dtype, what: str
) -> tuple[list[Frame], Members]:
    """For each type, its features in all graphs, and how many rows each graph has."""
    if not (names is None or is_all(names) or isinstance(names, (list, tuple, set))):
        raise DGLError(f"batch: name the features of {what} with a list, ALL or None: {names!r}.")
    wanted = None if is_all(names) else names or ()
    joined, members = [], {}
    for i, frames in enumerate(zip(*frames_by_graph, strict=True)):
        counts = [frame.num_rows for frame in frames]
        total, device = sum(counts), frames[0].device
        check_fits(total, idtype, what, "batch")
        joined.append(Frame(total, device, stack_features(frames, wanted, "batch", total)))
        if is_tracing():
            sizes = as_tensor(counts, idtype, device)
        else:
            sizes = torch.from_numpy(np.fromiter(counts, _NUMPY_TYPES[idtype], len(counts)))
        members[i] = Membership(sizes if device == CPU else sizes.to(device), total)
    return joined, members


def _join_edges(relations: list[Relation], num_src: int, num_dst: int) -> Relation:
    allowed = _allowed(relations)
    formats = {
        name: concatenate_compressed(relations, name)
        for name in ("csr", "csc")
        if name in relations[0].formats and name in allowed and _are_worth_joining(relations, name)
    }
    if not formats:
        joined = Relation.from_edges(*concatenate_edges(relations), num_src, num_dst, allowed)
        joined.unsorted_terms = UNSORTED_TERMS_OF_A_BATCH
        return joined
    coo = {"coo": concatenate_edges(relations)} if "coo" in allowed else {}
    return Relation.from_formats(coo | formats, num_src, num_dst, allowed)


def _are_worth_joining(relations: list[Relation], name: str) -> bool:
    """Whether all have the format `name`, and joining those beats sorting the batch's edges."""
    return (
        is_plain()
        and sum([each.num_edges for each in relations]) >= _LEAST_JOINED_EDGES * len(relations)
        and all(name in each.formats and each.has_plain_ids for each in relations)
    )


def _allowed(relations: Sequence[Relation]) -> Sequence[str]:
    """The formats that all allow or, if there is none, those of the first restricted one."""
    choices = [each.allowed for each in relations if len(each.allowed) < len(FORMATS)]
    if not choices:
        return FORMATS
    return tuple(name for name in FORMATS if all(name in each for each in choices)) or choices[0]
