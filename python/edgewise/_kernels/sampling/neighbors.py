"""Picks edges from the rows of a CSR or CSC."""

from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.devices import has_native_kernels
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.sampling.memory import native_rows, native_weights, rows_for, within_reach
from edgewise._kernels.validate import check_range
from edgewise.errors import DGLError

# The numbers of the C++ enumerators.
_CHOICES = {"distinct": 0, "replace": 1, "largest": 2, "smallest": 3}
_BAD_WEIGHT, _BAD_TAGS = -2, -4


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
    stored_ids: Tensor | None  # the edge id at each place of that format, if it is not the place

    def edge_ids(self) -> Tensor:
        """The id of each edge."""
        if self.stored_ids is None:
            return self.positions.to(self.nodes.dtype)
        return gather_rows(self.stored_ids, self.positions)

    def per_edge(self, values: Tensor) -> Tensor:
        """The value of each edge's seed."""
        if values.is_cpu:  # torch wakes its threads for this however little there is to do
            return torch.from_numpy(values.numpy().repeat(self.offsets.diff().numpy()))
        return values.repeat_interleave(self.offsets.diff(), output_size=self.nodes.shape[0])

    def kept(self, ids: Tensor) -> "Picks":
        """Only the picks at these ascending places."""
        nodes, positions = self.nodes.index_select(0, ids), self.positions.index_select(0, ids)
        return Picks(torch.searchsorted(ids, self.offsets), nodes, positions, self.stored_ids)


def pick(layouts: Layouts, name: str, seeds: Tensor, rule: Rule, caller: str) -> Picks:
    """Pick from the rows `seeds` of the format `name`, on the device of the seeds.

    A GPU reads a relation on the host through pinned memory. One without kernels asks the CPU.
    """
    if not has_native_kernels(seeds.device):
        picks = pick(layouts, name, seeds.cpu(), rule, caller)
        moved = (tensor.to(seeds.device) for tensor in picks[:3])
        return Picks._make((*moved, layouts.real_format(name).edge_ids))
    device = seeds.device
    rows = rows_for(layouts, name, device)
    call = (context(seeds), native_rows(layouts, name, rows), seeds, _native_rule(rule, device))
    offsets = torch.zeros(seeds.shape[0] + 1, dtype=torch.int64, device=device)
    core.count_picks(*call, offsets[1:])
    lowest, most = torch.aminmax(offsets)
    summary = torch.stack([lowest, most, offsets.sum()]).tolist()
    if summary[0] < 0:
        _refuse(rows.indptr.shape[0] - 1, seeds, offsets[1:], rule, caller)
    total = summary[2]
    if summary[1] * seeds.shape[0] >= 2**63 or total > torch.iinfo(layouts.idtype).max:
        raise DGLError(f"{caller}: the number of sampled edges overflows {layouts.idtype}.")
    positions = offsets.new_empty(total)
    nodes = torch.empty(total, dtype=layouts.idtype, device=device)
    core.pick_neighbors(*call, (offsets.cumsum_(0), positions, nodes))
    return Picks(offsets, nodes, positions, rows.edge_ids)


def _native_rule(rule: Rule, device: torch.device) -> tuple[object, ...]:
    return (
        rule.fanout,
        _CHOICES[rule.choice],
        rule.key,
        native_weights(rule.weights, device),
        None if rule.tag_offsets is None else within_reach(rule.tag_offsets, device),
        None if rule.excluded is None else rule.excluded.to(device),
    )


def _refuse(num_rows: int, seeds: Tensor, counts: Tensor, rule: Rule, caller: str) -> None:
    check_range(seeds, num_rows, "nodes", caller)
    fault, at = map(int, counts.min(0))
    if fault == _BAD_TAGS:
        cause = "has tag offsets that do not end at its degree. Sort the graph by tag again"
    elif fault != _BAD_WEIGHT:
        cause = "has offsets out of range: the id tensors of the graph were changed in place"
    elif rule.choice in ("largest", "smallest"):
        cause = "has an edge whose weight is NaN"
    else:
        cause = "has an edge whose probability is negative, NaN or infinite"
    raise DGLError(f"{caller}: node {int(seeds[at])} {cause}.")
