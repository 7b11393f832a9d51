"""Row-wise work that must stay on the edges, run a few thousand edges at a time.

Only its result is ever stored. All that comes before stays in the cache, and is computed again in
backward.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.layouts import Layouts
from edgewise.fusion import checkpoints, routes, rowwise, switch
from edgewise.fusion.steps import Node, Output, Program, Step

_PRODUCTS = frozenset(["linear", "einsum", *rowwise.PRODUCTS.split()])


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
        self._ready: Tensor | None = None
        last.owner = weakref.ref(self)

    def __str__(self) -> str:
        return f"tiles({', '.join(step.call.name for step in self.last.walk())})"

    def compute(self, relation: Layouts) -> Tensor:
        if self.is_kept is not None:
            return self.shared(relation).clone()
        ready, self._ready = self._ready, None
        return self._evaluate(relation, [(self.last, "e")])[0] if ready is None else ready

    def is_costly(self) -> bool:
        """Whether computing it would take a matrix product."""
        return any(step.call.name in _PRODUCTS for step in Program(self.last, self.tensors).steps)

    def shared(self, relation: Layouts) -> Tensor:
        """The result, stored for all later steps."""
        if self.numbers is None:
            (self.numbers,) = self._evaluate(relation, [(self.last, "e")])
        return self.numbers

    def summand(self) -> tuple[Step, Tensor | None, Tensor | None]:
        """The step to sum onto the nodes, and the weight and bias of a linear map that can wait."""
        call, nodes = self.last.call, self.last.operands
        if call.func is F.linear and len(self.row_shape) == 1:
            slots = call.argument(0, "input"), call.argument(1, "weight"), call.argument(2, "bias")
            rows, weight, bias = (slot and nodes[slot.position] for slot in slots)
            if isinstance(rows, Step) and self.tensors[weight].ndim == 2:
                return rows, self.tensors[weight], bias and self.tensors[bias]
        return self.last, None, None

    def summed(self, relation: Layouts, is_wanted_too: bool) -> Tensor:
        """The sum of `summand` for each destination. The same sweep can prepare `compute`."""
        outputs = [(self.summand()[0], "v"), *[(self.last, "e")] * is_wanted_too]
        total, *own = self._evaluate(relation, outputs)
        self._ready = own[0] if own else None
        return total

    def ports(self, relation: Layouts) -> tuple[Tensor, Tensor]:
        """Tensors without numbers that take the gradients of the result and of `summed`.

        Backward then makes one sweep for both, and leaves out the steps that neither reaches.
        """
        outputs = [(self.last, "e"), (self.summand()[0], "v")]
        return _Ports.apply(relation, outputs, self.dtype, list(self.tensors), *self.leaves)

    def _evaluate(self, relation: Layouts, outputs: Sequence[Output]) -> list[Tensor]:
        steps = self.last.walk()
        for step in steps[:-1]:
            if (earlier := step.owner()) is None or earlier.is_kept is None:
                continue
            is_wanted = earlier.is_kept() or not all(reader in steps for reader in step.readers)
            if is_wanted and earlier.is_costly():
                earlier.shared(relation)
        program = Program(self.last, self.tensors, [step for step, _ in outputs])
        with torch.no_grad():
            return program.sweep(relation, outputs, self.dtype).run(program.tensors())


class _Ports(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        relation: Layouts,
        outputs: Sequence[Output],
        dtype: torch.dtype,
        nodes: Sequence[Node],
        *leaves: Tensor,
    ) -> tuple[Tensor, ...]:
        ctx.relation, ctx.outputs, ctx.dtype, ctx.nodes = relation, outputs, dtype, nodes
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*leaves)
        shapes = [[relation.count(side), *step.row_shape] for step, side in outputs]
        return tuple(routes.without_numbers(shape, dtype, relation.device) for shape in shapes)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        given = [grad for grad in grads if grad is not None]
        outputs = [each for each, grad in zip(ctx.outputs, grads, strict=True) if grad is not None]
        if not given:
            return (None,) * len(ctx.needs_input_grad)
        last, leaves = ctx.outputs[0][0], dict(zip(ctx.nodes, ctx.saved_tensors, strict=True))
        if torch.is_grad_enabled():
            switch.differentiated_twice.update((s.call.name, *s.row_shape) for s in last.walk())
        program = Program(last, leaves, [step for step, _ in outputs])
        wanted = set(itertools.compress(ctx.nodes, private.gradients_in_use(ctx)))
        with checkpoints.unhooked():
            found = program.sweep(ctx.relation, outputs, ctx.dtype, for_gradients=True).gradients(
                program.tensors(), [node in wanted for node in program.inputs], given
            )
        by_node = dict(zip(program.inputs, found, strict=True))
        return None, None, None, None, *map(by_node.get, ctx.nodes)
