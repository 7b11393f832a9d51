"""Renumbers the nodes that edges touch: as a block, or in graphs of the same kind."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, overload

import torch
from torch import Tensor

from edgewise._kernels.facts import copy_of
from edgewise._kernels.refusals import check_traceable, run_uncompiled
from edgewise._kernels.sampling.relabel import NodeSet, renumber
from edgewise.base import EID, NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, LazyFeature
from edgewise.features.lazy import Column, Deferred, LazyFrame, entries_of, rows_of
from edgewise.graph.dglgraph import DGLGraph, from_topology
from edgewise.graph.parts import cloned, edge_frames_of, node_frames_of, set_batch, with_parts
from edgewise.structure.relation import Relation
from edgewise.structure.schema import NodesByType, Schema
from edgewise.structure.topology import Topology, topology_of
from edgewise.transforms.extraction import (
    drop_features,
    group_nodes,
    node_ids,
    refuse_block,
    taken,
)
from edgewise.transforms.repeats import Copies, firsts_by_type, last_copies, reaching_every_copy

Ends = Sequence[tuple[Tensor, Tensor]]
"""The sources and destinations of some edges in each relation."""


class SampledLayer(NamedTuple):
    """One layer of a minibatch: the structure of a block, and where it lies in its graph."""

    topology: Topology
    node_ids: list[Tensor]  # for each type of the block: sources, then destinations
    edge_ids: Sequence[Column]

    @property
    def sources(self) -> list[Tensor]:
        """The source nodes of each type, which are the seeds of the layer before."""
        return self.node_ids[: len(self.node_ids) // 2]


def to_block(
    g: DGLGraph,
    dst_nodes: NodesByType | None = None,
    include_dst_in_src: bool = True,
    src_nodes: NodesByType | None = None,
) -> DGLGraph:
    """The edges of `g` as a block, with the old ids in `NID` and `EID`.

    A feature is copied when it is first read, so writing to it leaves `g` alone.

    Args:
        g: The graph.
        dst_nodes: The destinations. By default, all nodes that an edge enters. A relation without
            any is left empty. Of a node that is given several times, the last copy has the edges.
        include_dst_in_src: Whether the sources start with the destinations. Default: True.
        src_nodes: All sources, in place of those that the edges give. By default they are found
            from the edges.

    Returns:
        The block.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> block = dgl.to_block(g.in_subgraph([2, 3]), dst_nodes=[2, 3])
    >>> block.srcdata[dgl.NID], block.dstdata[dgl.NID]
    (tensor([2, 3, 1]), tensor([2, 3]))
    """
    run_uncompiled()
    refuse_block(g, "to_block")
    topology = topology_of(g)
    ends, none = topology.schema.ends, topology.arange(0)
    edges = [relation.coo() for relation in topology.relations]
    if dst_nodes is None:
        check_traceable()
        entered = [[none] for _ in topology.node_counts]
        for (_, v), (_, dst) in zip(ends, edges, strict=True):
            entered[v].append(dst)
        dsts = [torch.cat(lists).unique() for lists in entered]
    else:
        dsts = node_ids(g, dst_nodes, "dst_nodes", "to_block")
    if src_nodes is None:
        srcs = dsts if include_dst_in_src else [none] * len(dsts)
    else:
        srcs = node_ids(g, src_nodes, "src_nodes", "to_block")

    edge_frames: list[Frame] = []
    for i, ((_, v), frame) in enumerate(zip(ends, edge_frames_of(g), strict=True)):
        is_kept = dsts[v].shape[0] > 0
        edges[i] = edges[i] if is_kept else (none, none)
        edge_frames.append(_copied(frame) if is_kept else rows_of(frame, none))
        edge_frames[i][EID] = topology.arange(edge_frames[i].num_rows)
    ids = [frame[EID] for frame in edge_frames]
    layer = layer_of(topology, edges, ids, srcs, dsts, finds_sources=src_nodes is None)
    node_frames = rows_by_type(node_frames_of(g) * 2, layer.node_ids, NID)
    members, num_types = topology.node_members, len(dsts)
    members = members | {num_types + i: each for i, each in members.items()}
    block = from_topology(layer.topology, node_frames, edge_frames)
    return set_batch(block, taken(members, layer.node_ids), taken(topology.edge_members, ids))


def layer_of(
    topology: Topology,
    edges: Ends,
    edge_ids: Sequence[Column],
    srcs: Sequence[Tensor],
    dsts: Sequence[Tensor],
    finds_sources: bool = True,
    turned: bool = False,
) -> SampledLayer:
    """The layer of some `edges` of `topology`, from `srcs` to `dsts`, in one native call.

    With `finds_sources`, other sources follow `srcs` as they first appear. The edges of a node
    that is given several times go to its last copy. `turned` says that each of the `edges` is
    given from its destination to its source.
    """
    schema, counts = block_schema(topology.schema, turned), topology.node_counts
    sets = [
        *(
            NodeSet(ids if finds_sources else ids.clone(), count, finds_sources)
            for ids, count in zip(srcs, counts, strict=True)
        ),
        *(NodeSet(copy_of(ids), count, False) for ids, count in zip(dsts, counts, strict=True)),
    ]
    lists = _lists(schema, edges)
    nodes, numbers, incomplete = renumber(sets, lists)
    if incomplete >= 0:
        stranger = int(lists[incomplete][1][numbers[incomplete] < 0][0])
        raise DGLError(
            f"to_block: an edge has the node {stranger} at its end, which is missing from "
            f"{'dst_nodes' if incomplete % 2 else 'src_nodes'}."
        )
    for node_type, lasts in _last_copies(srcs, dsts, counts).items():
        moves = torch.cat([lasts, topology.arange(len(nodes[node_type]))[len(lasts) :]])
        numbers = [
            moves.index_select(0, own) if kind == node_type else own
            for (kind, _), own in zip(lists, numbers, strict=True)
        ]
    return SampledLayer(_topology(schema, nodes, numbers), nodes, edge_ids)


def _last_copies(srcs: Sequence[Tensor], dsts: Sequence[Tensor], counts: list[int]) -> Copies:
    """By the node types of a block. Mostly its first sources are its destinations."""
    of_dsts = firsts_by_type(dsts, counts)
    of_srcs = of_dsts if srcs is dsts else firsts_by_type(srcs, counts)
    both = {**of_srcs, **{len(counts) + i: firsts for i, firsts in of_dsts.items()}}
    return {i: last_copies(firsts) for i, firsts in both.items()}


def for_every_seed(block: DGLGraph, counts: Sequence[int]) -> DGLGraph:
    """A `block` as `to_block` makes it, where every copy of a destination has its edges.

    `counts` has the number of nodes of each type in the graph that it came from.
    """
    seeds = [frame[NID] for frame in node_frames_of(block)[len(counts) :]]
    found = firsts_by_type(seeds, counts).items()
    return reaching_every_copy(block, {len(counts) + i: last_copies(own) for i, own in found})


def block_of(layer: SampledLayer, node_frames: list[Frame], edge_frames: list[Frame]) -> DGLGraph:
    """The block of a `layer`, with lazy rows of its graph's `node_frames` and `edge_frames`."""
    return from_topology(
        layer.topology,
        rows_by_type(node_frames * 2, layer.node_ids, NID),
        rows_by_type(edge_frames, layer.edge_ids, EID),
    )


@functools.lru_cache(maxsize=64)
def block_schema(schema: Schema, turned: bool = False) -> Schema:
    """The types of a block of a graph with this `schema`, whose edges may be `turned` round."""
    etypes = [(v, e, u) if turned else (u, e, v) for u, e, v in schema.canonical_etypes]
    return Schema(schema.ntypes * 2, etypes, len(schema.ntypes))


def rows_by_type(frames: Sequence[Frame], ids: Sequence[Column], id_name: str) -> list[Frame]:
    """The lazy rows `ids` of each of `frames`, with those ids under `id_name`."""
    return [rows_of(frame, own, id_name) for frame, own in zip(frames, ids, strict=True)]


def _copied(frame: Frame) -> Frame:
    """A frame to which each feature of `frame` is copied when it is first read."""
    entries = dict(entries_of(frame))
    for name, column in entries.items():
        if isinstance(column, Deferred) and column.is_pending:
            entries[name] = Deferred(column.source, column.ids, column.convert)
        elif not isinstance(column, LazyFeature):
            entries[name] = Deferred(column, None, torch.clone)
    return LazyFrame(frame, frame.num_rows, frame.device, entries)


@overload
def compact_graphs(
    graphs: DGLGraph,
    always_preserve: NodesByType | None = None,
    copy_ndata: bool = True,
    copy_edata: bool = True,
) -> DGLGraph: ...
@overload
def compact_graphs(
    graphs: Iterable[DGLGraph],
    always_preserve: NodesByType | None = None,
    copy_ndata: bool = True,
    copy_edata: bool = True,
) -> list[DGLGraph]: ...
def compact_graphs(
    graphs: DGLGraph | Iterable[DGLGraph],
    always_preserve: NodesByType | None = None,
    copy_ndata: bool = True,
    copy_edata: bool = True,
) -> DGLGraph | list[DGLGraph]:
    """Remove the nodes that have no edge in any of the graphs, which then share their numbering.

    Args:
        graphs: A graph, or a list of graphs with the same nodes.
        always_preserve: Nodes that are kept too, and come first. By default there are none.
        copy_ndata: Keep the node features, and the old ids in `NID`. Default: True.
        copy_edata: Keep the edge features. Default: True.

    Returns:
        A new graph, or a list of them.

    >>> dgl.compact_graphs(dgl.graph(([5], [9]))).ndata[dgl.NID]
    tensor([5, 9])
    """
    caller = "compact_graphs"
    if isinstance(graphs, DGLGraph):
        return compact_graphs([graphs], always_preserve, copy_ndata, copy_edata)[0]
    if not (graphs := list(graphs)):
        return []
    first = graphs[0]
    for g in graphs:
        refuse_block(g, caller)
        if _node_space(g) != _node_space(first):
            raise DGLError(
                f"{caller}: the graphs must match in node types, numbers of nodes, id type and "
                f"device, but one has {_node_space(first)} and another {_node_space(g)}."
            )
    wanted = node_ids(
        first, {} if always_preserve is None else always_preserve, "always_preserve", caller
    )
    olds = [topology_of(g) for g in graphs]
    edges = [(old.schema, [relation.coo() for relation in old.relations]) for old in olds]
    nodes, topologies = compacted(olds[0], edges, wanted)
    results = []
    for g, old, new in zip(graphs, olds, topologies, strict=True):
        part = with_parts(
            g,
            new.with_members(taken(old.node_members, nodes), old.edge_members),
            rows_by_type(node_frames_of(g), nodes, NID),
            cloned(edge_frames_of(g)),
        )
        results.append(drop_features(part, copy_ndata, copy_edata))
    return results


def compacted(
    whole: Topology, graphs: Sequence[tuple[Schema, Ends]], preserved: Sequence[Tensor] = ()
) -> tuple[list[Tensor], list[Topology]]:
    """The nodes of `whole` that are `preserved` or touched by `graphs`, and each graph on those.

    Those of a batch come graph by graph, unless the preserved ones have to come first.
    """
    lists = list(enumerate(preserved))
    for schema, edges in graphs:
        lists += _lists(schema, edges)
    none = whole.arange(0)
    nodes, numbers, _ = renumber([NodeSet(none, count) for count in whole.node_counts], lists)
    if whole.node_members and not any(ids.shape[0] for ids in preserved):
        places = [(i, own) for (i, _), own in zip(lists, numbers, strict=True)]
        nodes, numbers = group_nodes(whole.node_members, nodes, places)
    topologies, start = [], len(preserved)
    for schema, edges in graphs:
        topologies.append(_topology(schema, nodes, numbers[start : start + 2 * len(edges)]))
        start += 2 * len(edges)
    return nodes, topologies


def _lists(schema: Schema, edges: Ends) -> list[tuple[int, Tensor]]:
    """(node type, ids) for the sources and then the destinations of each relation."""
    pairs = zip(schema.ends, edges, strict=True)
    return [each for (u, v), (src, dst) in pairs for each in ((u, src), (v, dst))]


def _topology(schema: Schema, nodes: Sequence[Tensor], numbers: Sequence[Tensor]) -> Topology:
    counts = [ids.shape[0] for ids in nodes]
    relations = [
        Relation.from_edges(src, dst, counts[u], counts[v])
        for (u, v), src, dst in zip(schema.ends, numbers[::2], numbers[1::2], strict=True)
    ]
    return Topology(schema, counts, relations)


def _node_space(g: DGLGraph) -> tuple[object, ...]:
    return g.ntypes, list(topology_of(g).node_counts), g.idtype, g.device
