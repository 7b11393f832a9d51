"""The two routes by which the gradient of a fused call can go back.

The short route leads straight to the tensors of the expression. It passes by the deferred tensors
that the user's code made on the way, so a hook on one of those would see nothing. The long route
leads through them, by the derivative of the call as it was written. Both are in the autograd
graph, and the choice is made during backward: by then it is known whether anyone is watching.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels import tracing
from edgewise.fusion import checkpoints
from edgewise.fusion.calls import Call, Slot
from edgewise.fusion.expression import GradientRule


class Watch:
    """Whether anyone may see the gradient of a deferred tensor, or of its views."""

    def __init__(self) -> None:
        self.is_asked_for = False
        self._tensors: list[weakref.ref[Tensor]] = []

    def add(self, tensor: Tensor) -> None:
        self._tensors = [weakref.ref(each) for each in (*self.tensors(), tensor)]

    def clear(self) -> None:
        self._tensors = []

    def tensors(self) -> list[Tensor]:
        """Those that still exist."""
        return [private.revive(t) for ref in self._tensors if (t := ref()) is not None]

    def is_watched(self) -> bool:
        held = self.tensors()
        # A backward that makes a graph fixes the route of later ones, whatever they will ask for.
        # Within a checkpoint, that route must not depend on what has been freed.
        may_be_asked = held or private.has_saved_tensor_hooks()
        if self.is_asked_for or (may_be_asked and torch.is_grad_enabled()):
            return True
        with private.without_overrides():
            return any(tensor.retains_grad for tensor in held)  # set by backward(inputs=...)


class LongRoute(NamedTuple):
    """A call as it was written.

    `call` holds a `Slot` for each of its tensors. `values` are copies or twins of those, and pass
    their gradients on to them. `watches` are those of the deferred tensors that the short route
    skips.
    """

    call: Call
    values: Sequence[Tensor]
    watches: frozenset[Watch]


def with_history(
    make: Callable[[], Tensor],
    leaves: Sequence[Tensor],
    rule: GradientRule | None,
    long: LongRoute | None,
) -> Tensor:
    """The new tensor `make()`, whose gradient `rule` passes to `leaves`, or else takes `long`.

    Without a rule there is one leaf, which gets the gradient as it is.
    """
    values = () if long is None else long.values
    if not torch.is_grad_enabled() or not any(leaf.requires_grad for leaf in leaves):
        return make()
    return _Routes.apply(make, rule, long, len(leaves), *leaves, *values)


def computed(result: Tensor, long: LongRoute | None) -> Tensor:
    """`result`, whose own history is the short route."""
    if long is None:
        return result
    # Unlike a view of an input, this alias may be written to.
    return with_history(result.detach, [result], None, long)


def alias(make: Callable[[], Tensor], original: Tensor) -> Tensor:
    """The new tensor `make()`, which passes its gradient on to `original`."""
    return _Alias.apply(make, original)


def without_numbers(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """A tensor that serves autograd alone, in the memory of one number."""
    return torch.empty_strided(shape, [0] * len(shape), dtype=dtype, device=device)


def hollow(original: Tensor) -> Tensor:
    """A tensor with the shape and history of `original`, and without its numbers."""
    return alias(
        partial(without_numbers, original.shape, original.dtype, original.device), original
    )


def twin(original: Tensor, compute: Callable[[], Tensor]) -> Tensor:
    """What to save for backward in the place of `original`, whose numbers `compute` gives.

    `compute` goes with the twin's memory, which is all that a checkpoint keeps of a tensor.
    """
    made = hollow(original)
    vars(made.untyped_storage())["edgewise_compute"] = compute
    return made


def term_of_sum(original: Tensor) -> Tensor:
    """A twin that holds zeros, since the derivative of a sum does not depend on its terms."""
    zeros = partial(torch.zeros, original.shape, dtype=original.dtype, device=original.device)
    return twin(original, zeros)


def _with_numbers(saved: Tensor) -> Tensor:
    """A new tensor for a saved one. Autograd can stop at it, even if another was made from it."""
    compute = vars(saved.untyped_storage()).get("edgewise_compute")
    return saved.view_as(saved) if compute is None else alias(compute, saved)


class _Alias(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, make: Callable[[], Tensor], _original: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)
        return make()

    @staticmethod
    def backward(_ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *grads


class _Routes(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        make: Callable[[], Tensor],
        rule: GradientRule | None,
        long: LongRoute | None,
        num_leaves: int,
        *tensors: Tensor,
    ) -> Tensor:
        ctx.rule, ctx.num_leaves = rule, num_leaves
        ctx.call, ctx.watches = (None, ()) if long is None else (long.call, long.watches)
        device = tensors[0].device.type
        ctx.autocast = device, torch.get_autocast_dtype(device), torch.is_autocast_enabled(device)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors[num_leaves if rule is None else 0 :])
        return make()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        needs, count = private.gradients_in_use(ctx), ctx.num_leaves
        found: list[Tensor | None] = [None] * len(needs)
        if (grad := grads[0]) is None:
            pass
        elif any(watch.is_watched() for watch in ctx.watches):
            values = ctx.saved_tensors[count - len(needs) :]
            with checkpoints.unhooked():
                found[count:] = _as_written(ctx.call, values, needs[count:], grad, ctx.autocast)
        elif ctx.rule is None:
            found[0] = grad
        else:
            leaves = ctx.saved_tensors[:count]
            with checkpoints.unhooked():
                found[:count] = ctx.rule(grad, leaves, needs[:count])
        return (None, None, None, None, *found)


def _as_written(
    call: Call,
    values: Sequence[Tensor],
    needs: Sequence[bool],
    grad: Tensor,
    autocast: tuple[str, torch.dtype, bool],
) -> list[Tensor | None]:
    """The gradients of a call's operands, from running it again on stored tensors."""
    if tracing.active:
        tracing.note_fusion("stored", f"the operands of {call.name}, whose gradients may be read")
    makes_graph = torch.is_grad_enabled()
    with torch.enable_grad(), torch.autocast(*autocast):
        operands = [_with_numbers(value) for value in values]
        result = Slot.filled(call, operands).run()
    wanted = [operand for operand, need in zip(operands, needs, strict=True) if need]
    found = iter(private.pulled_back([result], wanted, [grad], makes_graph))
    return [next(found) if need else None for need in needs]
