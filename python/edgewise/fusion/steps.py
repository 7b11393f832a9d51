"""Recorded row-wise calls, and the sweep that runs some of them."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import linear, needed_term, product_gradients
from edgewise.fusion import routes, second_order
from edgewise.fusion.calls import Call, Slot
from edgewise.fusion.sweeps import Result, Sweep

if TYPE_CHECKING:
    from edgewise.fusion.tiles import Tiled


@dataclass(frozen=True, eq=False)
class Input:
    """A tensor with a row for each source ("u"), destination ("v") or edge ("e"), or none ("")."""

    side: str


@dataclass(eq=False)
class Step:
    """A row-wise call, whose slots are filled by `operands`. It refers to no tensor."""

    call: Call
    operands: tuple[Input | Step, ...]
    row_shape: list[int]
    owner: Callable[[], Tiled | None] = lambda: None
    readers: weakref.WeakSet[Step] = field(default_factory=weakref.WeakSet)

    def __post_init__(self) -> None:
        for operand in self.operands:
            if isinstance(operand, Step):
                operand.readers.add(self)

    def walk(self) -> list[Step]:
        """This step and those before it, each after its operands."""
        found: dict[Step, None] = {}
        pending = [self]
        while pending:
            waiting = [o for o in pending[-1].operands if isinstance(o, Step) and o not in found]
            if waiting:
                pending += waiting
            else:
                found[pending.pop()] = None
        return list(found)


Node = Input | Step
Output = tuple[Step, str]  # a step's rows ("e"), or their sum for each destination ("v")


class Program:
    """The steps up to `last` that are left to run, given those that are stored by now.

    Args:
        last: The last step.
        given: The tensors of `Tiled`.
        wanted: The steps whose results are needed. By default the last.
    """

    def __init__(
        self, last: Step, given: Mapping[Node, Tensor], wanted: Sequence[Step] = ()
    ) -> None:
        self.given = given
        self.inputs: dict[Node, Tensor] = {}
        self.steps: list[Step] = []
        needed: set[Node] = set(wanted or [last])
        for step in reversed(last.walk()):
            if step not in needed:
                continue
            owner = step.owner() if step is not last and step in given else None
            if owner is not None and owner.numbers is not None:
                self.inputs[step] = owner.numbers
                continue
            self.steps.insert(0, step)
            needed.update(step.operands)
            self.inputs |= {each: given[each] for each in step.operands if isinstance(each, Input)}

    def tensors(self) -> list[Tensor]:
        """That of each input. A stored step passes its gradient on."""
        return [
            tensor if isinstance(node, Input) else routes.alias(tensor.detach, self.given[node])
            for node, tensor in self.inputs.items()
        ]

    def sweep(
        self,
        relation: Layouts,
        outputs: Sequence[Output],
        dtype: torch.dtype,
        for_gradients: bool = False,
    ) -> Sweep:
        sides = [node.side if isinstance(node, Input) else "e" for node in self.inputs]
        rowed = itertools.compress(self.inputs.values(), sides)
        shapes = [*(step.row_shape for step in self.steps), *(rows.shape[1:] for rows in rowed)]
        results = [Result(at, [relation.count(at), *step.row_shape], dtype) for step, at in outputs]
        wanted = [step for step, _ in outputs]
        body = partial(_run, list(self.inputs), self.steps, wanted, for_gradients)
        return Sweep(relation, body, sides, results, max(map(math.prod, shapes)))


def _run(
    inputs: Sequence[Node],
    steps: Sequence[Step],
    wanted: Sequence[Step],
    for_gradients: bool,
    given: Sequence[Tensor],
) -> list[Tensor]:
    """The wanted steps' results on one tile. `for_gradients`, only their history counts."""
    values = dict(zip(inputs, given, strict=True))
    for step in steps:
        call = Slot.filled(step.call, [values[operand] for operand in step.operands])
        if call.func is F.linear:
            values[step] = _linear(call, needs_numbers=not for_gradients or step is not steps[-1])
        else:
            lean = second_order.lean(call) if for_gradients else None
            values[step] = call.run() if lean is None else lean
    return [values[step] for step in wanted]


def _linear(call: Call, needs_numbers: bool) -> Tensor:
    """The result of a call of `linear`, or else only a tensor with its shape and derivative."""
    rows, weight = call.argument(0, "input"), call.argument(1, "weight")
    bias = call.argument(2, "bias")
    if not (rows.ndim == weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1])):
        return call.run()
    return (linear if needs_numbers else _HistoryOfLinear.apply)(rows, weight, bias)


class _HistoryOfLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return rows.new_empty(()).expand(len(rows), len(weight))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        wants_rows, wants_weight, wants_bias = [*private.gradients_in_use(ctx), False][:3]
        term = needed_term(ctx.saved_tensors, wants_rows, wants_weight)
        (found,), bias_grad = product_gradients(grads[0], [term], wants_bias)
        return (*found, bias_grad)
