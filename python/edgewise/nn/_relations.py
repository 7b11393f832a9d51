"""Runs the layers of a `HeteroGraphConv`: in groups where that is the same and pays, else alone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edgewise._kernels.torch_private import is_tracing
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._grouped import Attention, Group, Member, as_member, group_key
from edgewise.structure.topology import Topology, topology_of

ByType = Mapping[str, Tensor] | nn.ParameterDict

# With more elements in its messages, a relation keeps the kernels busy on its own.
_MOST_ELEMENTS = 1 << 22
_MOST_ELEMENTS_ON_GPU = 1 << 28
# A group has costs of its own, which fewer relations do not repay.
LEAST_MEMBERS = 3
# Copying fewer elements costs less than finding out whether that is needed.
_LEAST_SPARED = 1 << 17


class Call(NamedTuple):
    """One relation's layer, and its arguments."""

    layer: nn.Module
    src: Tensor
    dst: Tensor
    args: Sequence[object]
    kwargs: Mapping[str, object]


class Parts(NamedTuple):
    """What the layers give to one node type."""

    tensors: list[Tensor]
    layers: int
    are_ours: bool  # whether nothing else has the tensors, so that a caller may change them


def run_layers(g: DGLGraph, calls: dict[int, Call], may_add: bool) -> dict[int, Parts]:
    """The layers' results for each node type that is reached.

    Args:
        g: The graph.
        calls: What to run on each edge type.
        may_add: Whether one tensor may stand for the sum of several layers' results.
    """
    topology = topology_of(g)
    schema = topology.schema
    parts: dict[int, list[Tensor]] = {schema.ends[i][1]: [] for i in calls}
    added: set[int] = set()
    unfinished: dict[int, tuple[Tensor, Member]] = {}
    for members in _groups(topology, calls, may_add):
        sources = {schema.canonical_etypes[i][0]: calls[i].src for i in members}
        destinations = {schema.canonical_etypes[i][2]: calls[i].dst for i in members}
        group = Group(topology, members, sources, destinations)
        if may_add and not group.members[0].finish:
            for node_type, total in group.totals().items():
                parts[node_type].append(total)
            added.update(members)
        else:
            unfinished.update({i: (out, members[i]) for i, out in group.each().items()})
    # Users' layers and activations run in the order of the relations, as they would without groups.
    for i, call in calls.items():
        if i in unfinished:
            out, member = unfinished[i]
            for function in member.finish:
                out = function(out)
            parts[schema.ends[i][1]].append(out)
        elif i not in added:
            relation = g[schema.canonical_etypes[i]]
            out = call.layer(relation, (call.src, call.dst), *call.args, **call.kwargs)
            parts[schema.ends[i][1]].append(out)
    results, grouped = {}, added | unfinished.keys()
    for node_type, ids in schema.by_destination(list(calls)).items():
        tensors = parts[node_type]
        is_lone = may_add and len(ids) == 1 and ids[0] not in grouped
        are_ours = len(tensors) < len(ids) or (is_lone and _spares_copy(calls[ids[0]], tensors[0]))
        results[node_type] = Parts(tensors, len(ids), are_ours)
    return results


def _spares_copy(call: Call, result: object) -> bool:
    """Whether the layer's large `result` is a new tensor, which its backward pass does not read."""
    if call.args or is_tracing() or not isinstance(result, Tensor):
        return False
    member = None if result.numel() < _LEAST_SPARED else as_member(call.layer, call.kwargs)
    return member is not None and not member.finish and not isinstance(member.kind, Attention)


def _groups(topology: Topology, calls: dict[int, Call], may_add: bool) -> list[dict[int, Member]]:
    if len(calls) < LEAST_MEMBERS or not topology.relations[0].is_plain():
        return []
    if topology.device.type not in ("cpu", "cuda") or torch.is_autocast_enabled(
        topology.device.type
    ):
        return []
    groups: dict[object, dict[int, Member]] = {}
    most = _MOST_ELEMENTS if topology.device.type == "cpu" else _MOST_ELEMENTS_ON_GPU
    for i, call in calls.items():
        relation = topology.relations[i]
        member = None if call.args else as_member(call.layer, call.kwargs)
        if (
            member is None
            or (key := group_key(member, call.src, call.dst, relation.num_edges)) is None
        ):
            continue
        sizes = call.src.shape[0], call.dst.shape[0], call.src.device
        if sizes != (relation.num_src, relation.num_dst, relation.device):
            continue  # The layer itself says what is wrong.
        # A sum over a set skips the nodes without edges, so a sparse relation gains at any size.
        adds = may_add and not member.finish
        is_sparse = adds and relation.num_edges < relation.num_dst
        if is_sparse or relation.num_edges * call.src.shape[1] <= most:
            groups.setdefault((key, adds), {})[i] = member
    return [members for members in groups.values() if len(members) >= LEAST_MEMBERS]
