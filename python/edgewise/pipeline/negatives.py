"""The stage that puts a batch of edges, and pairs drawn as its negatives, on shared nodes."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from edgewise import random
from edgewise._kernels.backend import context, core
from edgewise._kernels.facts import note_bound
from edgewise._kernels.unsorted import UNSORTED_TERMS_OF_A_BATCH
from edgewise._kernels.uploads import send
from edgewise.base import EID, NID
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, from_topology
from edgewise.graph.parts import set_batch
from edgewise.pipeline.source import Source
from edgewise.structure.ids import Ids, pair_up
from edgewise.structure.topology import Topology
from edgewise.transforms.compaction import Ends, compacted, rows_by_type
from edgewise.transforms.extraction import taken

Pairs = tuple[Ids, Ids] | Mapping[Any, tuple[Ids, Ids]]
"""(sources, destinations) for the one edge type, or for each in a dict."""


def uniform_negatives(source: Source, type_id: int, ids: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The source of each of the edges `ids`, `k` times, and as many uniform destinations."""
    topology = source.topology
    src = source.endpoints(type_id, ids)[0]
    src = src if k == 1 else src.unsqueeze(1).expand(-1, k).reshape(-1)
    num_src, num_dst = (topology.node_counts[i] for i in topology.schema.ends[type_id])
    drawn = src.new_empty(src.shape[0], device="cpu")
    key = random.next_key(per_rank=True, follows_torch=True)
    core.draw_ids(context(drawn), key, num_dst, drawn)
    dst = send(drawn, src.device)
    return note_bound(src, num_src), note_bound(dst, num_dst)


def pair_graphs(
    source: Source, edges: Mapping[int, Tensor], negatives: Pairs | None, caller: str
) -> list[DGLGraph]:
    """The graph of the checked `edges` by type id, and that of the `negatives` if there are any.

    Both have only the nodes that either touches. The first has lazy features.
    """
    whole = source.topology
    none, relations = whole.arange(0), range(len(whole.schema.ends))
    ends: list[Ends] = [
        [source.endpoints(i, edges[i]) if i in edges else (none, none) for i in relations]
    ]
    if negatives is not None:
        ends.append(checked_pairs(whole, negatives, caller))
    nodes, topologies = compacted(whole, [(whole.schema, each) for each in ends])
    for topology in topologies:
        for relation in topology.relations:
            relation.unsorted_terms = UNSORTED_TERMS_OF_A_BATCH

    ids = [edges[i].clone() if i in edges else none for i in relations]
    node_frames = rows_by_type(source.node_frames, nodes, NID)
    positive = from_topology(topologies[0], node_frames, rows_by_type(source.edge_frames, ids, EID))
    graphs = [set_batch(positive, taken(whole.node_members, nodes), taken(whole.edge_members, ids))]
    if negatives is not None:
        frames = [Frame(own.shape[0], whole.device, {NID: own}) for own in nodes]
        graphs.append(from_topology(topologies[1], frames))
    return graphs


def checked_pairs(topology: Topology, pairs: Pairs, caller: str) -> Ends:
    """The `pairs` of each relation of `topology`, refused in the name of `caller` if need be."""
    none = topology.arange(0)
    checked = [(none, none)] * len(topology.schema.ends)
    for etype, (src, dst) in (pairs if isinstance(pairs, Mapping) else {None: pairs}).items():
        type_id = topology.schema.etype_id(etype)
        num_src, num_dst = (topology.node_counts[i] for i in topology.schema.ends[type_id])
        checked[type_id] = pair_up(
            topology.ids(src, num_src, "the negative sources", caller),
            topology.ids(dst, num_dst, "the negative destinations", caller),
            caller,
        )
    return checked
