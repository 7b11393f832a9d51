"""Which graph of a batch each node or edge belongs to."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from edgewise._kernels import sizes
from edgewise._kernels.backend import context, converts_natively, core
from edgewise._kernels.convert import compress
from edgewise._kernels.devices import is_capturing
from edgewise._kernels.layouts import Layouts, outside_inference_mode
from edgewise._kernels.plain import count_ids, run_owners, stable_order
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.structure_ops import from_ends
from edgewise._kernels.torch_private import (
    is_exporting,
    is_plain,
    is_tracing,
    is_transformed,
    leave_compiler,
)

# For so few rows, making a membership and its relation would take longer than a readout does.
_MOST_SHARED_ROWS = 1024


class Membership:
    """An immutable division of `total` rows among `len(counts)` graphs.

    The rows of each graph follow one another, so `counts` describes runs. The one exception that a
    graph may hold comes from a file of release 0.1, where `scattered` gives the graph of each row.
    """

    # Whether these are rows in a new order that mixes their graphs. See `Topology.with_members`.
    is_interleaved = False

    def __init__(self, counts: Tensor, total: int, scattered: Tensor | None = None) -> None:
        self.counts = counts
        self.total = total
        self.scattered = scattered
        self.cached: Layouts | None = None

    @staticmethod
    def from_owners(owners: Tensor, num_graphs: int) -> Membership:
        """The membership in which row i belongs to graph `owners[i]`, of `num_graphs`."""
        if is_tracing():
            counts = count_ids(owners, num_graphs)
        else:
            counts = torch.bincount(owners, minlength=num_graphs).to(owners.dtype)
        members = Membership(counts, owners.shape[0])
        if not _ascend(owners):
            members.scattered, members.is_interleaved = owners, True
        return members

    @staticmethod
    def grouped_by(owners: Tensor, num_graphs: int) -> tuple[Membership, Tensor | None]:
        """For rows of these `owners`: their membership once they are grouped, and that `order`."""
        if is_tracing():
            counts = count_ids(owners, num_graphs)
            return Membership(counts, owners.shape[0]), _grouping(owners, num_graphs)
        members = Membership.from_owners(owners, num_graphs)
        return members.in_runs(), members.order()

    @staticmethod
    def joined(parts: Sequence[Membership]) -> Membership:
        """The rows and graphs of several memberships, one after the other."""
        counts = torch.cat([part.counts for part in parts])
        total = sum(part.total for part in parts)
        if all(part.scattered is None for part in parts):
            return Membership(counts, total)
        owners, first = [], 0
        for part in parts:
            owners.append(part.owners() + first)
            first += part.counts.shape[0]
        return Membership(counts, total, torch.cat(owners))

    def owners(self) -> Tensor:
        """The graph of each row."""
        if self.scattered is not None:
            return self.scattered
        if is_tracing():
            return run_owners(self.counts.cumsum(0), self.total).to(self.counts.dtype)
        return torch.repeat_interleave(self.counts, output_size=self.total)

    def order(self) -> Tensor | None:
        """The rows grouped by graph, or None if they already are."""
        if self.scattered is None:
            return None
        return _grouping(self.scattered, self.counts.shape[0])

    def starts(self) -> Tensor:
        """Where the run of each graph starts, once the rows are grouped."""
        return self.counts.cumsum(0, dtype=self.counts.dtype) - self.counts

    def in_runs(self) -> Membership:
        """The membership of the rows when they are put in `order()`."""
        return self if self.scattered is None else Membership(self.counts, self.total)

    def grouping(self, ids: Tensor) -> Tensor | None:
        """The stable order that groups the rows `ids` by graph, or None if they already are."""
        if self.take_in_order(ids) is not None:
            return None
        owners = gather_rows(self.owners(), ids)
        return None if _ascend(owners) else _grouping(owners, self.counts.shape[0])

    def grouped(self, ids: Tensor) -> Tensor:
        """The rows `ids`, graph by graph. Those of one graph keep their order."""
        order = self.grouping(ids)
        return ids if order is None else gather_rows(ids, order)

    def take(self, ids: Tensor) -> Membership:
        """The membership of the given rows."""
        if (taken := self.take_in_order(ids)) is not None:
            return taken
        return self.from_owners(gather_rows(self.owners(), ids), self.counts.shape[0])

    def take_in_order(self, ids: Tensor) -> Membership | None:
        """`take` in one native pass, or None unless the `ids` come graph by graph on the CPU."""
        if self.scattered is not None or not (
            is_plain(self.counts, ids) and converts_natively(ids)
        ):
            return None
        counts = torch.empty_like(self.counts)
        if core.count_in_runs(context(ids), self.counts.contiguous(), ids.contiguous(), counts):
            return Membership(counts, ids.shape[0])
        return None

    def extended(self, owners: Tensor) -> Membership:
        """The membership with more rows, which belong to `owners`."""
        return self.from_owners(torch.cat([self.owners(), owners]), self.counts.shape[0])

    def grown(self, count: int) -> Membership:
        """The membership with `count` more rows in its last graph."""
        last = self.counts.shape[0] - 1
        if self.scattered is not None:
            return self.extended(self.counts.new_full((count,), last))
        is_last = torch.arange(last + 1, device=self.counts.device) == last
        return Membership(self.counts + is_last.to(self.counts.dtype) * count, self.total + count)

    def mapped(self, convert: Callable[[Tensor], Tensor]) -> Membership:
        """The same membership, with its tensors moved or cast by `convert`."""
        scattered = None if self.scattered is None else convert(self.scattered)
        return Membership(convert(self.counts), self.total, scattered)

    def relation(self) -> Layouts:
        """The relation with one edge from each row to its graph, which readouts reduce over."""
        if not is_plain(self.counts):
            return self._new_relation()
        if self.cached is None and is_capturing(self.counts.device):
            return self._new_relation()
        if self.cached is None:
            self.cached = outside_inference_mode(self._new_relation)
        return self.cached

    def _new_relation(self) -> Layouts:
        counts = self.counts
        if self.scattered is None:
            return runs_relation(counts, self.total)
        rows = torch.arange(self.total, dtype=counts.dtype, device=counts.device)
        return from_ends(rows, self.scattered, self.total, counts.shape[0])


def _ascend(owners: Tensor) -> bool:
    """Whether they are known to. An exported program must be ready for any order."""
    if is_exporting():
        return False
    leave_compiler("Whether the result is a batch depends on its ids. Make it before the model.")
    return bool((owners[1:] >= owners[:-1]).all())


def _grouping(owners: Tensor, num_graphs: int) -> Tensor:
    """The stable order of ascending `owners`. On the CPU this is a counting sort."""
    if is_tracing():
        return stable_order(owners).to(owners.dtype)
    owners = owners.contiguous()
    order = compress("csr", owners, owners, num_graphs, num_graphs)[2]
    if order is None:
        return torch.arange(owners.shape[0], dtype=owners.dtype, device=owners.device)
    return order


def one_member(total: int, idtype: torch.dtype, device: torch.device) -> Membership:
    """All `total` rows in one graph, with counts of the type `idtype` on `device`."""
    if is_plain() and not is_transformed() and device.type == "cpu" and total <= _MOST_SHARED_ROWS:
        return _shared_one(total, idtype, device)
    return _new_one(total, idtype, device)


def _new_one(total: int, idtype: torch.dtype, device: torch.device) -> Membership:
    if is_tracing():
        return Membership(sizes.as_tensor([total], idtype, device), total)
    return Membership(torch.full((1,), total, dtype=idtype, device=device), total)


@functools.lru_cache(maxsize=256)
def _shared_one(total: int, idtype: torch.dtype, device: torch.device) -> Membership:
    with torch.inference_mode(False):
        return _new_one(total, idtype, device)


def runs_relation(lengths: Tensor, total: int) -> Layouts:
    """The relation from `total` rows to consecutive runs, whose `lengths` have been checked."""
    if is_plain(lengths) and converts_natively(lengths):
        indptr, rows = lengths.new_empty(lengths.shape[0] + 1), lengths.new_empty(total)
        core.lay_out_runs(context(rows), lengths.contiguous(), indptr, rows)
        return Layouts("csc", indptr, rows, None, total, lengths.shape[0])
    # Padded first: Inductor fails on the cumsum of a `full` with a symbolic value.
    indptr = torch.constant_pad_nd(lengths, (1, 0)).cumsum(0, dtype=lengths.dtype)
    rows = sizes.arange(total, lengths.dtype, lengths.device)
    return Layouts("csc", indptr, rows, None, total, lengths.shape[0])
