"""What a value on the edges is made of, and the kernels that compute or reduce it.

An expression owns its tensors: nothing else can write to them, so it may be computed at any time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.extremes import spmm_extreme
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.messages import message_shape, sddmm, spmm

# From the gradient of the value, the leaves and which of them need one, to their gradients.
GradientRule = Callable[[Tensor, Sequence[Tensor], Sequence[bool]], list[Tensor | None]]


@dataclass(eq=False, slots=True)
class Term:
    """For each edge, the row of its source (`side` "u"), its destination ("v") or itself ("e")."""

    side: str
    rows: Tensor

    def __str__(self) -> str:
        return self.side

    @property
    def row_shape(self) -> list[int]:
        return list(self.rows.shape[1:])

    @property
    def dtype(self) -> torch.dtype:
        return self.leaves[0].dtype

    @property
    def leaves(self) -> list[Tensor]:
        return [self.rows]

    def compute(self, relation: Layouts) -> Tensor:
        if self.side == "e":
            return self.rows
        return sddmm(relation, self.rows, None, "copy", self.side, "e")

    def gradient_rule(self, relation: Layouts) -> GradientRule:
        side = self.side
        if side == "e":
            return lambda grad, *_: [grad]
        return lambda grad, *_: [spmm(relation, grad, None, "copy", "e", "e", "sum", side)]


@dataclass(eq=False, slots=True)
class Pair:
    """`lhs combine rhs`, by "add", "sub", "mul" or "div". The terms' rows broadcast.

    It may also be "dot", in a pair that is computed at once.
    """

    combine: str
    lhs: Term
    rhs: Term

    def __str__(self) -> str:
        return f"{self.lhs}_{self.combine}_{self.rhs}"

    @property
    def row_shape(self) -> list[int]:
        return message_shape(self.lhs.rows, self.rhs.rows)

    @property
    def dtype(self) -> torch.dtype:
        return self.leaves[0].dtype

    @property
    def leaves(self) -> list[Tensor]:
        return [self.lhs.rows, self.rhs.rows]

    def compute(self, relation: Layouts) -> Tensor:
        lhs, rhs = self.lhs, self.rhs
        return sddmm(relation, lhs.rows, rhs.rows, self.combine, lhs.side, rhs.side)

    def gradient_rule(self, relation: Layouts) -> GradientRule:
        options = (self.combine, self.lhs.side, self.rhs.side)
        multiplies = self.combine in ("mul", "div")

        def rule(
            grad: Tensor, leaves: Sequence[Tensor], needs: Sequence[bool]
        ) -> list[Tensor | None]:
            context: Any = SimpleNamespace(
                layouts=relation,
                options=options,
                needs=needs,
                shapes=[leaf.shape for leaf in leaves],
                saved_tensors=leaves if multiplies else (None, None),
            )
            return list(sddmm.vjp(context, grad))

        return rule


@dataclass(eq=False, slots=True)
class Concat:
    """The parts side by side, along their last dimension."""

    parts: tuple[Term | Pair, ...]

    def __str__(self) -> str:
        return f"cat({', '.join(map(str, self.parts))})"

    @property
    def widths(self) -> list[int]:
        return [part.row_shape[-1] for part in self.parts]

    @property
    def row_shape(self) -> list[int]:
        return [*self.parts[0].row_shape[:-1], sum(self.widths)]

    @property
    def dtype(self) -> torch.dtype:
        return self.leaves[0].dtype

    @property
    def leaves(self) -> list[Tensor]:
        return [leaf for part in self.parts for leaf in part.leaves]

    def compute(self, relation: Layouts) -> Tensor:
        return torch.cat([part.compute(relation) for part in self.parts], -1)

    def gradient_rule(self, relation: Layouts) -> GradientRule:
        widths = self.widths
        parts = [(part.gradient_rule(relation), len(part.leaves)) for part in self.parts]

        def rule(
            grad: Tensor, leaves: Sequence[Tensor], needs: Sequence[bool]
        ) -> list[Tensor | None]:
            found: list[Tensor | None] = []
            for (part_rule, count), share in zip(parts, grad.split(widths, -1), strict=True):
                own = slice(len(found), len(found) + count)
                is_needed = any(needs[own])
                found += part_rule(share, leaves[own], needs[own]) if is_needed else [None] * count
            return found

        return rule


def reduce(relation: Layouts, message: Term | Pair | Concat, reducer: str) -> Tensor:
    """The "sum", "mean", "max" or "min" of the messages into each node; 0 where there are none."""
    kernel = spmm if reducer in ("sum", "mean") else spmm_extreme
    if isinstance(message, Term):
        return kernel(relation, message.rows, None, "copy", message.side, "e", reducer, "v")
    if isinstance(message, Concat):
        return torch.cat([reduce(relation, part, reducer) for part in message.parts], -1)
    lhs, rhs = message.lhs, message.rhs
    return kernel(relation, lhs.rows, rhs.rows, message.combine, lhs.side, rhs.side, reducer, "v")


def own_end(relation: Layouts, rows: Tensor, side: str) -> Term:
    """A term with a copy of `rows`, the features of the sources or destinations.

    A node without edges gets the row of one that has some. Its own row might give NaN or an
    infinity in work that moves to the nodes, and 0 times that would spoil the weights' gradients.
    """
    has_edges = relation.real_plan(f"{side} has edges", lambda: relation.degrees(side) > 0)
    if rows.is_cpu and has_edges.all():  # On a GPU, asking would wait for the device.
        return Term(side, rows.clone(memory_format=torch.contiguous_format))
    stand_in = rows.detach().index_select(0, relation.coo()[side == "v"][:1])
    has_edges = has_edges.view(-1, *[1] * (rows.ndim - 1))
    return Term(side, torch.where(has_edges, rows, stand_in).contiguous())
