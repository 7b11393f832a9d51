"""Row-wise work that must stay on the edges, run a few thousand edges at a time.

Only its result is ever stored. All that comes before stays in the cache, and is computed again in
backward.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.layouts import Layouts
from edgewise.fusion import routes, rowwise, second_order, switch
from edgewise.fusion.calls import Call, Slot
from edgewise.fusion.expression import GradientRule
from edgewise.fusion.sweeps import Result, Sweep

_PRODUCTS = frozenset(["linear", "einsum", *rowwise.PRODUCTS.split()])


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


class Tiled:
    """The result of the step `last`.

    A costly step that the user keeps, or that other steps read too, is stored once, and later steps
    start from there. Otherwise each of them would repeat it, in forward and in backward.

    Args:
        last: The step.
        tensors: That of each input. For an earlier step, a tensor that takes its gradient.
        dtype: The type of the result.
    """

    def __init__(self, last: Step, tensors: Mapping[Node, Tensor], dtype: torch.dtype) -> None:
        self.last = last
        self.tensors = tensors
        self.dtype = dtype
        self.row_shape = last.row_shape
        self.leaves = list(tensors.values())
        self.is_kept: Callable[[], bool] | None = None  # given once a later step uses this one
        self.numbers: Tensor | None = None
        last.owner = weakref.ref(self)

    def __str__(self) -> str:
        return f"tiles({', '.join(step.call.name for step in self.last.walk())})"

    def compute(self, relation: Layouts) -> Tensor:
        if self.is_kept is None:
            return self._evaluate(relation)
        return self.shared(relation).clone()

    def is_costly(self) -> bool:
        """Whether computing it would take a matrix product."""
        steps = _Program(self.last, self.tensors).steps
        return any(step.call.name in _PRODUCTS for step in steps)

    def shared(self, relation: Layouts) -> Tensor:
        """The result, stored for all later steps."""
        if self.numbers is None:
            self.numbers = self._evaluate(relation)
        return self.numbers

    def before_linear(self) -> tuple[Tiled, Tensor, Tensor | None] | None:
        """If the last step is a linear map of an earlier one: that one, the weight and the bias."""
        call, nodes = self.last.call, self.last.operands
        if call.func is not F.linear or len(self.row_shape) != 1:
            return None
        slots = call.argument(0, "input"), call.argument(1, "weight"), call.argument(2, "bias")
        rows, weight, bias = (slot and nodes[slot.position] for slot in slots)
        earlier = rows.owner() if isinstance(rows, Step) else None
        if earlier is None or earlier.numbers is not None or self.tensors[weight].ndim != 2:
            return None
        return earlier, self.tensors[weight], bias and self.tensors[bias]

    def summed(self, relation: Layouts) -> Tensor:
        """The sum of the result's rows for each destination. It stores no row for each edge."""
        return self._evaluate(relation, "v")

    def _evaluate(self, relation: Layouts, onto: str = "e") -> Tensor:
        steps = self.last.walk()
        for step in steps[:-1]:
            if (earlier := step.owner()) is None or earlier.is_kept is None:
                continue
            is_wanted = earlier.is_kept() or not all(reader in steps for reader in step.readers)
            if is_wanted and earlier.is_costly():
                earlier.shared(relation)
        program = _Program(self.last, self.tensors)
        with torch.no_grad():
            return program.sweep(relation, onto, self.dtype).run(program.tensors())[0]

    def gradient_rule(self, relation: Layouts, onto: str = "e") -> GradientRule:
        """That of the result, or with `onto` "v" that of `summed`."""
        last, nodes, dtype = self.last, list(self.tensors), self.dtype

        def rule(
            grad: Tensor, leaves: Sequence[Tensor], needs: Sequence[bool]
        ) -> list[Tensor | None]:
            program = _Program(last, dict(zip(nodes, leaves, strict=True)))
            if torch.is_grad_enabled():
                switch.differentiated_twice.update((s.call.name, *s.row_shape) for s in last.walk())
            wanted = set(itertools.compress(nodes, needs))
            found = program.sweep(relation, onto, dtype, for_gradients=True).gradients(
                program.tensors(), [node in wanted for node in program.inputs], [grad]
            )
            return list(map(dict(zip(program.inputs, found, strict=True)).get, nodes))

        return rule


class _Program:
    """The steps that are left to run, given those that are stored by now."""

    def __init__(self, last: Step, given: Mapping[Node, Tensor]) -> None:
        self.given = given
        self.inputs: dict[Node, Tensor] = {}
        self.steps: list[Step] = []
        needed: set[Node] = {last}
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
        self, relation: Layouts, onto: str, dtype: torch.dtype, for_gradients: bool = False
    ) -> Sweep:
        sides = [node.side if isinstance(node, Input) else "e" for node in self.inputs]
        rowed = itertools.compress(self.inputs.values(), sides)
        shapes = [*(step.row_shape for step in self.steps), *(rows.shape[1:] for rows in rowed)]
        result = Result(onto, [relation.count(onto), *self.steps[-1].row_shape], dtype)
        body = partial(_run, list(self.inputs), self.steps, for_gradients)
        return Sweep(relation, body, sides, [result], max(map(math.prod, shapes)))


def _run(
    inputs: Sequence[Node], steps: Sequence[Step], for_gradients: bool, given: Sequence[Tensor]
) -> list[Tensor]:
    """The last step's result on one tile. `for_gradients`, only its history counts."""
    values = dict(zip(inputs, given, strict=True))
    for step in steps:
        call = Slot.filled(step.call, [values[operand] for operand in step.operands])
        if for_gradients and step is steps[-1] and call.func is F.linear:
            values[step] = _history_of_linear(call)
        else:
            lean = second_order.lean(call) if for_gradients else None
            values[step] = call.run() if lean is None else lean
    return [values[steps[-1]]]


def _history_of_linear(call: Call) -> Tensor:
    """A tensor with the shape and derivative of a call of `linear`, without its product."""
    operands = (call.argument(0, "input"), call.argument(1, "weight"), call.argument(2, "bias"))
    is_usual = operands[0].ndim == operands[1].ndim == 2
    return _HistoryOfLinear.apply(*operands) if is_usual else call.run()


class _HistoryOfLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.bias_shape = None if bias is None else bias.shape
        ctx.save_for_backward(rows, weight)
        return rows.new_empty(()).expand(len(rows), len(weight))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), (grad,) = ctx.saved_tensors, grads
        needs = [*private.gradients_in_use(ctx), False]
        return (
            grad @ weight if needs[0] else None,
            grad.T @ rows if needs[1] else None,
            grad.sum_to_size(ctx.bias_shape) if needs[2] else None,
        )
