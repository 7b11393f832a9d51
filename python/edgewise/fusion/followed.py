"""Follows a stored value through the rest of an edge network, to reach its activations and norms.

Those get the derivatives of `second_order`. The value is an ordinary tensor in all but its class,
and goes back to `Tensor` when anything unknown is asked of it.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.backend import WIDE_FLOATS
from edgewise.fusion import recipes, rowwise, second_order, switch
from edgewise.fusion.calls import Call
from edgewise.fusion.stand_in import QUESTIONS, Relabelled


class Followed(Relabelled):
    """A value within an edge network."""

    @staticmethod
    def from_python(call: Call, types: Sequence[type]) -> object:
        # What comes into a checkpoint must not be of another class when its function runs again.
        if call.func in QUESTIONS and not private.has_saved_tensor_hooks():
            with private.without_overrides():
                return call.run()
        operands = call.operands(Followed)
        name = rowwise.NAMES.get(call.func)
        is_ours = all(kind is Tensor or issubclass(kind, Followed) for kind in types)
        if name is not None and is_ours and _is_worth_following():
            with private.without_overrides():
                return _next(call._replace(name=name), operands)
        if not private.is_compiler_running():
            for operand in operands:
                Followed.ordinary(operand, call.name)
            if operands:
                return call.run()
        with private.without_overrides():
            return call.run()


class FollowedSum(Followed):
    """One that more terms may be added to, ahead of its activation."""


def follow(tensor: Tensor, kind: type[Followed] = FollowedSum) -> Tensor:
    """The same new tensor, which is followed from now on if it is large and has a history."""
    if type(tensor) is not Tensor or not tensor.requires_grad or private.is_tracing():
        return tensor
    least = switch.LEAST_FOLLOWED_ELEMENTS * switch.speed_of(tensor.device)
    is_large = tensor.ndim == 2 and tensor.numel() >= least
    is_usual = is_large and tensor.dtype in WIDE_FLOATS and (tensor.is_cpu or tensor.is_cuda)
    if is_usual and _is_worth_following():
        tensor.__class__ = kind
    return tensor


def _is_worth_following() -> bool:
    return (
        private.is_plain()
        and switch.is_enabled()
        and torch.is_grad_enabled()
        and not private.in_forward_mode()
        # A checkpoint must save the same tensors when it runs again.
        and not private.has_saved_tensor_hooks()
    )


def _next(call: Call, operands: Sequence[Followed]) -> object:
    x = call.args[0] if call.args else None
    # After any other call, a view might be written to.
    recipe, *_ = [recipes.take(each) for each in operands] or [None]
    if isinstance(x, Followed) and call.func is F.linear and recipe is not None:
        weight, bias = call.argument(1, "weight"), call.argument(2, "bias")
        return follow(recipes.linear(x, recipe, weight, bias))
    if isinstance(x, Followed) and (lean := second_order.lean(call)) is not None:
        # Little but a product follows a gate.
        return lean if call.name == "sigmoid" else follow(lean, Followed)
    result = call.run()
    is_sum = call.name in rowwise.SUMS and any(isinstance(each, FollowedSum) for each in operands)
    return follow(result) if is_sum or call.name == "linear" else result
