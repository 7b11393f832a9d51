"""Nodes that were given more than once, and so have several copies in a subgraph or block."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from edgewise._kernels.devices import tensor_of
from edgewise._kernels.facts import facts_about
from edgewise.features.frame import Frame
from edgewise.features.lazy import rows_of
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.structure.ids import id_bound
from edgewise.structure.relation import Relation
from edgewise.structure.schema import NodesByType
from edgewise.structure.topology import topology_of
from edgewise.transforms.extraction import first_copies

Copies = Mapping[int, Tensor]
"""For each node type with repeats, by its id: the copy that stands for each node."""


def firsts_by_type(nodes: Sequence[Tensor], bounds: Sequence[int]) -> Copies:
    """The first copies among the `nodes` of each type, whose ids lie below `bounds`."""
    found = enumerate(map(first_copies, nodes, bounds))
    return {i: firsts for i, firsts in found if firsts is not None}


def last_copies(firsts: Tensor) -> Tensor:
    """The place of each node's last copy, given that of its first."""
    places = torch.arange(len(firsts), dtype=firsts.dtype, device=firsts.device)
    return places.scatter_reduce(0, firsts.long(), places, "amax").index_select(0, firsts)


def without_repeats(nodes: NodesByType) -> NodesByType:
    """The `nodes` in their order, each once. They are returned as given if none repeats."""
    if isinstance(nodes, Mapping):
        return {ntype: without_repeats(ids) for ntype, ids in nodes.items()}  # type: ignore[misc]
    ids = tensor_of(nodes)
    if ids.dim() != 1 or ids.dtype not in (torch.int32, torch.int64):
        return nodes  # for the sampler to refuse
    if facts_about(ids).get("distinct"):
        return nodes
    firsts = first_copies(ids.contiguous(), id_bound(ids, "nodes", "sample"))
    return nodes if firsts is None else ids[firsts == torch.arange(len(ids), device=ids.device)]


def reaching_every_copy(part: DGLGraph, holders: Copies) -> DGLGraph:
    """The `part`, where every copy of a node gets the messages that the node would get.

    Args:
        part: A subgraph or block.
        holders: The copy that has each node's incoming edges now. It alone goes on sending.
    """
    if not holders:
        return part
    topology, relations, frames = topology_of(part), [], list[Frame]()
    for (u, v), relation, frame in zip(
        topology.schema.ends, topology.relations, edge_frames_of(part), strict=True
    ):
        receivers = holders.get(v, topology.arange(relation.num_dst))
        indptr, src, ids = relation.rows("csc", receivers)
        dst = torch.repeat_interleave(indptr.diff(), output_size=len(ids))
        if u in holders:
            kept = holders[u].index_select(0, src) == src
            src, dst, ids = src[kept], dst[kept], ids[kept]
        relations.append(Relation.from_edges(src, dst, relation.num_src, relation.num_dst))
        frames.append(rows_of(frame, ids))
    return assemble(topology.schema, relations, node_frames_of(part), frames)
