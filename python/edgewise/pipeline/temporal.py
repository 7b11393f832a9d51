"""The stages that sample only the past of each seed, in a DGLGraph.

A node's past depends on the time from which it is seen, so nodes are not shared as they are in
other blocks: `NID` may repeat.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.sampling.race import Race, as_times, race_neighbors
from edgewise.base import EID, NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, from_topology
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.pipeline.negatives import Pairs, checked_pairs
from edgewise.pipeline.source import NeighborOptions
from edgewise.sampling.arguments import format_for, read_seeds, read_weights
from edgewise.sampling.neighborhoods import Neighborhoods
from edgewise.structure.ids import check_range
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Fanout, NodesByType
from edgewise.structure.topology import Topology, topology_of
from edgewise.transforms.compaction import SampledLayer, block_of, block_schema, rows_by_type
from edgewise.transforms.extraction import refuse_block

_CALLER = "NeighborSampler"


class TimeNames(NamedTuple):
    """The features with the times of nodes, of edges, and of seeds."""

    nodes: str | None = None
    edges: str | None = None
    seeds: str | None = None


class TimedNodes(NamedTuple):
    """For each node type, some nodes and the time from which each is seen."""

    ids: list[Tensor]
    times: list[Tensor]


def timed_seeds(g: DGLGraph, seeds: NodesByType, names: TimeNames) -> TimedNodes:
    """The nodes `seeds`, each at its own time."""
    topology = topology_of(g, _CALLER)
    ids = read_seeds(topology, seeds, g.device, _CALLER)
    for own, count in zip(ids, topology.node_counts, strict=True):
        check_range(own, count, "nodes", _CALLER)
    return TimedNodes(ids, _times_of(ids, node_frames_of(g), names.seeds or names.nodes, "node"))


def timed_pair_graphs(
    g: DGLGraph, edges: Mapping[int, Tensor], negatives: Pairs | None, names: TimeNames
) -> tuple[list[DGLGraph], TimedNodes]:
    """Like `pair_graphs`, with a node for each end at each time at which an edge has it.

    Negatives that are equally many for each edge have its time, and others the earliest.
    """
    whole = topology_of(g, _CALLER)
    ids = [edges[i].clone() if i in edges else whole.arange(0) for i in range(len(whole.relations))]
    times = _times_of(ids, edge_frames_of(g), names.seeds or names.edges, "edge")
    moments, ranks = torch.cat(times).unique(return_inverse=True)
    own_ranks = ranks.split([len(own) for own in ids])
    lists = [
        [
            (*each.endpoints(own), rank)
            for each, own, rank in zip(whole.relations, ids, own_ranks, strict=True)
        ]
    ]
    if negatives is not None:
        pairs = zip(checked_pairs(whole, negatives, _CALLER), own_ranks, strict=True)
        lists.append([(src, dst, _shared_out(rank, len(src))) for (src, dst), rank in pairs])

    count, keys = max(len(moments), 1), [[ranks[:0]] for _ in whole.node_counts]
    for relations in lists:
        for (u, v), (src, dst, rank) in zip(whole.schema.ends, relations, strict=True):
            keys[u].append(src.long() * count + rank)
            keys[v].append(dst.long() * count + rank)
    seeds, places = TimedNodes([], []), []
    for own in keys:
        distinct, inverse = torch.cat(own).unique(return_inverse=True)
        seeds.ids.append((distinct // count).to(whole.idtype))
        seeds.times.append(moments[distinct % count])
        places.append(iter(inverse.to(whole.idtype).split([len(each) for each in own])[1:]))

    counts = [len(own) for own in seeds.ids]
    graphs = []
    for is_negative in range(len(lists)):
        ends = [
            Relation.from_edges(next(places[u]), next(places[v]), counts[u], counts[v])
            for u, v in whole.schema.ends
        ]
        nodes = rows_by_type(node_frames_of(g), seeds.ids, NID)
        frames = None if is_negative else rows_by_type(edge_frames_of(g), ids, EID)
        graphs.append(from_topology(Topology(whole.schema, counts, ends), nodes, frames))
    return graphs, seeds


def blocks_before(
    g: DGLGraph,
    seeds: TimedNodes,
    fanouts: Sequence[Fanout | None],
    options: NeighborOptions,
    names: TimeNames,
) -> list[DGLGraph]:
    """Like `sample_blocks`, of the nodes and edges that are earlier than the seed they lead to."""
    refuse_block(g, _CALLER)
    whole, name = topology_of(g), format_for(options.edge_dir, _CALLER)
    weights = read_weights(g, options.prob, _CALLER)
    around = Neighborhoods(
        whole, _CALLER, options.edge_dir, weights, options.replace, options.exclude_edges
    )
    node_times = _all_times(node_frames_of(g), names.nodes, "node")
    edge_times = _all_times(edge_frames_of(g), names.edges, "edge")
    schema, blocks = block_schema(whole.schema, name == "csr"), list[DGLGraph]()
    for fanout in reversed(fanouts):
        sources, columns, edge_ids = TimedNodes([*seeds.ids], [*seeds.times]), [], []
        for i, rule in enumerate(around.rules(-1 if fanout is None else fanout)):
            far, near = around.ends[i]
            race = Race(seeds.times[near], None, node_times[far], edge_times[i])
            picks = race_neighbors(around.request(i, seeds.ids[near], rule), name, race, _CALLER)
            places = whole.arange(len(picks.nodes)) + len(sources.ids[far])
            columns.append((picks.offsets.to(whole.idtype), places))
            edge_ids.append(picks.edge_ids())
            sources.ids[far] = torch.cat([sources.ids[far], picks.nodes])
            sources.times[far] = torch.cat([sources.times[far], picks.per_edge(seeds.times[near])])
        nodes = [ids.clone() for ids in (*sources.ids, *seeds.ids)]
        counts = [len(ids) for ids in nodes]
        relations = [
            Relation("csc", *own, None, counts[u], counts[v])
            for own, (u, v) in zip(columns, schema.ends, strict=True)
        ]
        layer = SampledLayer(Topology(schema, counts, relations), nodes, edge_ids)
        blocks.insert(0, block_of(layer, node_frames_of(g), edge_frames_of(g)))
        seeds = sources
    return blocks


def _all_times(frames: list[Frame], name: str | None, kind: str) -> list[Tensor | None]:
    """The feature `name` of each type as a vector. A type without it has always been there."""
    if name is not None and not any(name in frame for frame in frames):
        raise DGLError(f"{_CALLER}: the {kind} feature {name!r} does not exist.")
    return [
        as_times(frame[name], frame.num_rows, repr(name), _CALLER)
        if name is not None and name in frame
        else None
        for frame in frames
    ]


def _times_of(ids: list[Tensor], frames: list[Frame], name: str | None, kind: str) -> list[Tensor]:
    """The times of the seeds `ids` of each type, all int64 or all float64."""
    found = []
    for own, times in zip(ids, _all_times(frames, name, kind), strict=True):
        if times is None and len(own):
            raise DGLError(
                f"{_CALLER}: the seeds have no time. Name a {kind} feature that all of them have "
                "as seed_time."
            )
        found.append(own if times is None else times.index_select(0, own))
    dtype = torch.float64 if any(each.is_floating_point() for each in found) else torch.int64
    return [each.to(dtype) for each in found]


def _shared_out(ranks: Tensor, count: int) -> Tensor:
    if len(ranks) and count % len(ranks) == 0:
        return ranks.repeat_interleave(count // len(ranks))
    return ranks.new_zeros(count)
