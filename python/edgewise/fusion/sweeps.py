"""Runs a function on the edges a tile at a time. Its derivative is another such sweep.

So derivatives of any order keep nothing but the sweep's inputs and results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.huge_pages import advise_huge_pages
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.sampling.gather import gather_rows
from edgewise.fusion import checkpoints, switch

Body = Callable[[Sequence[Tensor]], Sequence[Tensor | None]]


class Result(NamedTuple):
    """A tensor that a sweep makes. What the tiles give for the same row is added up."""

    side: str
    shape: Sequence[int]
    dtype: torch.dtype


@dataclass(frozen=True)
class Sweep:
    """A function of tensors with a row for each source ("u"), destination ("v") or edge ("e").

    A tensor whose side is "" is the same for all edges.

    Args:
        relation: The edges.
        body: From each input's rows for some edges to each result's, with None for zeros.
        sides: That of each input.
        results: What it makes.
        width: The most numbers for one edge in any value on the way.
    """

    relation: Layouts
    body: Body
    sides: Sequence[str]
    results: Sequence[Result]
    width: int

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """The results, without a history."""
        totals = []
        for side, shape, dtype in self.results:
            totals.append(torch.empty(shape, dtype=dtype, device=self.relation.device))
            advise_huge_pages(totals[-1])
            if side != "e":
                totals[-1].zero_()
        inputs = [each.detach() for each in inputs]
        with torch.no_grad(), self._as_recorded():
            for edges in self._tiles():
                shares = self.body(self._read(inputs, edges))
                for result, total, share in zip(self.results, totals, shares, strict=True):
                    if result.side == "e":
                        total[edges] = 0 if share is None else share
                    elif share is not None and result.side:
                        total.index_add_(0, self._ids(result.side)[edges], share)
                    elif share is not None:
                        total += share
        return totals

    def gradients(
        self, inputs: Sequence[Tensor], needs: Sequence[bool], grads: Sequence[Tensor | None]
    ) -> list[Tensor | None]:
        """For each input that `needs` one, its gradient, given those of the results."""
        wanted = [i for i, need in enumerate(needs) if need]
        given = {i: grad for i, grad in enumerate(grads) if grad is not None}
        if not wanted or not given:
            return [None] * len(inputs)
        derivative = Sweep(
            self.relation,
            partial(_pulled_back, self.body, wanted, list(given)),
            [*self.sides, *(self.results[i].side for i in given)],
            [Result(self.sides[i], inputs[i].shape, inputs[i].dtype) for i in wanted],
            self.width,
        )
        operands = [*inputs, *given.values()]
        if private.is_plain(*given.values()) and not private.in_forward_mode():
            found = _Swept.apply(derivative, *operands)
        else:
            found = derivative.all_at_once(operands)
        by_input = dict(zip(wanted, found, strict=True))
        return [by_input.get(i) for i in range(len(inputs))]

    def all_at_once(self, inputs: Sequence[Tensor]) -> list[Tensor | None]:
        """The results from one tile with all edges, in calls that torch's transforms know."""
        with torch.enable_grad():
            values = self._read(inputs, slice(None))
        with self._as_recorded():
            shares = list(self.body(values))
        for i, (side, shape, _) in enumerate(self.results):
            if side in ("u", "v") and (share := shares[i]) is not None:
                shares[i] = share.new_zeros(shape).index_add(0, self._ids(side), share)
        return shares

    def _as_recorded(self) -> torch.autocast:
        return torch.autocast(self.relation.device.type, enabled=False)

    def _tiles(self) -> Iterator[slice]:
        total = self.relation.num_edges
        size = max(switch.tile_elements(self.relation) // self.width, 2)
        count = max(total // size, 1)  # No tile has a single row, which might be squeezed away.
        return (slice(total * i // count, total * (i + 1) // count) for i in range(count))

    def _ids(self, side: str) -> Tensor:
        return self.relation.coo()[side == "v"]

    def _read(self, inputs: Sequence[Tensor], edges: slice) -> list[Tensor]:
        """Each input's share of these edges, as a new tensor object."""
        return [
            gather_rows(rows, self._ids(side)[edges])
            if side in ("u", "v")
            else rows[edges if side else ...]
            for side, rows in zip(self.sides, inputs, strict=True)
        ]


def _pulled_back(
    body: Body, wanted: Sequence[int], given: Sequence[int], values: Sequence[Tensor]
) -> Sequence[Tensor | None]:
    """A derivative's body. `values` are the inputs of `body`, and gradients of some results."""
    inputs, grads = values[: -len(given)], values[-len(given) :]
    leaves = [inputs[i] if inputs[i].requires_grad else inputs[i].requires_grad_() for i in wanted]
    makes_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        results = body(inputs)
    return private.pulled_back([results[i] for i in given], leaves, grads, makes_graph)


class _Swept(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sweep: Sweep, *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.sweep = sweep
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs)
        return tuple(sweep.run(inputs))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        with checkpoints.unhooked():
            return None, *ctx.sweep.gradients(inputs, private.gradients_in_use(ctx), grads)
