"""Picks edges from the rows of a CSR or CSC."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.backend import context, core, has_kernels_for
from edgewise._kernels.devices import has_native_kernels
from edgewise._kernels.heap import prepare_for_minibatches
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.sampling.memory import (
    NativeRows,
    native_weights,
    rows_to_pick_from,
    within_reach,
)
from edgewise._kernels.sampling.outputs import Outputs, divided
from edgewise._kernels.sampling.relabel import NodeSet, renumber
from edgewise._kernels.uploads import send

# The numbers of the C++ enumerators.
_CHOICES = {"distinct": 0, "replace": 1, "largest": 2, "smallest": 3}


class Rule(NamedTuple):
    """How to pick from each row. See PickRule in edgewise/neighbors.h."""

    fanout: int = -1
    choice: str = "distinct"
    key: int = 0
    weights: Tensor | None = None
    tag_offsets: Tensor | None = None
    excluded: Tensor | None = None


class Picks(NamedTuple):
    """Picked edges, seed by seed, on the device of the seeds."""

    offsets: Tensor  # int64: where the picks of each seed start, and where the last end
    nodes: Tensor  # the far ends
    positions: Tensor  # int64: the places in the format that they were picked from
    # The edge id at each place of that format, if it is not the place. Compact rows have int32.
    stored_ids: Tensor | None

    def edge_ids(self) -> Tensor:
        """The id of each edge."""
        stored = self.stored_ids
        ids = self.positions if stored is None else gather_rows(stored, self.positions)
        return ids.to(self.nodes.dtype)

    def per_edge(self, values: Tensor) -> Tensor:
        """The value of each edge's seed."""
        if values.is_cpu:  # torch wakes its threads for this however little there is to do
            offsets = self.offsets.numpy()
            return torch.from_numpy(values.numpy().repeat(offsets[1:] - offsets[:-1]))
        return values.repeat_interleave(self.offsets.diff(), output_size=self.nodes.shape[0])

    def kept(self, ids: Tensor) -> "Picks":
        """Only the picks at these ascending places."""
        nodes, positions = self.nodes.index_select(0, ids), self.positions.index_select(0, ids)
        return Picks(torch.searchsorted(ids, self.offsets), nodes, positions, self.stored_ids)

    def moved(self, request: "Request", name: str) -> "Picks":
        """Picks that the CPU made from the format `name`, on the device of the `request`."""
        offsets, nodes, positions = (part.to(request.seeds.device) for part in self[:3])
        return Picks(offsets, nodes, positions, request.layouts.real_format(name).edge_ids)


class Request(NamedTuple):
    """The rows `seeds` of one relation, and how to pick from them."""

    layouts: Layouts
    seeds: Tensor
    rule: Rule


def pick(layouts: Layouts, name: str, seeds: Tensor, rule: Rule, caller: str) -> Picks:
    """`pick_all` for one relation."""
    return pick_all([Request(layouts, seeds, rule)], name, caller)[0]


def pick_all(requests: Sequence[Request], name: str, caller: str) -> list[Picks]:
    """Pick from the format `name` of several relations in one call, on the device of the seeds.

    A GPU reads a relation on the host through pinned memory. One without kernels asks the CPU.
    """
    if not requests:
        return []
    like = requests[0].seeds
    if not has_native_kernels(like.device):
        on_host = [request._replace(seeds=request.seeds.cpu()) for request in requests]
        pairs = zip(requests, pick_all(on_host, name, caller), strict=True)
        return [picks.moved(request, name) for request, picks in pairs]
    native, made = native_requests(requests, name), Outputs(like.device)
    return picks_from(native, made, core.pick_neighbors(context(like), caller, native, made))


def pick_edges(
    requests: Sequence[Request], name: str, caller: str
) -> list[tuple[Tensor, Tensor, Tensor]]:
    """`pick_all` on the CPU, as (far ends, seeds, ids) of the edges of each request."""
    like = requests[0].seeds
    native, made = native_requests(requests, name), Outputs(like.device)
    counts = core.pick_edges(context(like), caller, native, made)
    return list(zip(*(divided(joined, counts) for joined in made[2:]), strict=True))


def pick_block(
    requests: Sequence[Request],
    name: str,
    seeds: Sequence[NodeSet],
    far_types: list[int],
    caller: str,
) -> tuple[list[Picks], list[Tensor]]:
    """`pick_all`, with the far ends renumbered after the `seeds` of their types.

    Also gives the old ids of each type's nodes. See sample_block in edgewise/blocks.h.
    """
    like = seeds[0].known
    if requests and has_kernels_for(like):
        native, made = native_requests(requests, name), Outputs(like.device)
        counts = core.sample_block(context(like), caller, native, list(seeds), far_types, made)
        return picks_from(native, made, counts), made[3:]
    picks = pick_all(requests, name, caller)
    lists = [(far, each.nodes) for far, each in zip(far_types, picks, strict=True)]
    nodes, numbers, _ = renumber(seeds, lists)
    return [each._replace(nodes=new) for each, new in zip(picks, numbers, strict=True)], nodes


_NativeRequest = tuple[NativeRows, Tensor, tuple[object, ...]]


def native_requests(requests: Sequence[Request], name: str) -> list[_NativeRequest]:
    """The `requests` as the extension takes them."""
    prepare_for_minibatches()
    device = requests[0].seeds.device
    return [
        (rows_to_pick_from(each, name, device), seeds, _native_rule(rule, device))
        for each, seeds, rule in requests
    ]


def picks_from(native: list[_NativeRequest], made: Outputs, counts: list[int]) -> list[Picks]:
    """The picks of each request, from the arrays that the extension `made`."""
    offsets = divided(made[0], [seeds.shape[0] + 1 for _, seeds, _ in native])
    stored_ids = [rows[3] for rows, _, _ in native]
    return list(map(Picks, offsets, divided(made[2], counts), divided(made[1], counts), stored_ids))


def _native_rule(rule: Rule, device: torch.device) -> tuple[object, ...]:
    return (
        rule.fanout,
        _CHOICES[rule.choice],
        rule.key,
        native_weights(rule.weights, device),
        None if rule.tag_offsets is None else within_reach(rule.tag_offsets, device),
        None if rule.excluded is None else send(rule.excluded, device),
    )
