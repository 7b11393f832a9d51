"""Follows a layer's large result through activations and norms, to reach the dropout after them.

That gets the faster kernel, which gives what torch's would. The result is an ordinary tensor in all
but its class, and goes back to `Tensor` when anything else is asked of it.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.dropout import dropout
from edgewise.fusion import switch
from edgewise.fusion.calls import Call, spellings
from edgewise.fusion.stand_in import AsTensor, Relabelled

_ACTIVATIONS = "relu relu_ elu leaky_relu gelu silu selu prelu tanh sigmoid"
_OTHERS = "batch_norm layer_norm flatten view reshape mean add add_ __add__ __radd__ __iadd__"
_ON_THE_WAY = spellings([*_ACTIVATIONS.split(), *_OTHERS.split()])


class BeforeDropout(Relabelled, metaclass=AsTensor):
    """What a layer gave in training, or a value made from that."""

    goes_first = True

    @staticmethod
    def from_python(call: Call, _types: Sequence[type]) -> object:
        operands = [each for each in call.operands(Relabelled) if type(each) is BeforeDropout]
        # A norm asks for `dim`. Any other question may be ours, whose fast paths need a `Tensor`.
        is_question = call.func is Tensor.dim and not private.has_saved_tensor_hooks()
        if is_question or not operands or private.is_compiler_running():
            with private.without_overrides():
                return call.run()
        for operand in operands:
            BeforeDropout.ordinary(operand, call.name)
        if (out := faster_dropout(call)) is not None:
            return out
        result = call.run()
        return before_dropout(result) if call.func in _ON_THE_WAY else result


def faster_dropout(call: Call) -> Tensor | None:
    """The result of the `call`, if it is a dropout that the kernel can serve."""
    is_copy = call.func is F.dropout and call.kwargs["training"] and not call.kwargs["inplace"]
    return dropout(call.args[0], call.kwargs["p"]) if is_copy else None


def before_dropout(result: Tensor) -> Tensor:
    """The same tensor, which is followed from now on if it is large and has a history."""
    if private.is_tracing() or type(result) is not Tensor:
        return result
    if (
        result.numel() >= switch.LEAST_ELEMENTS_BEFORE_DROPOUT
        and result.is_cpu
        and result.grad_fn is not None
        and private.is_plain(result)
        and switch.is_enabled()
        and not private.has_saved_tensor_hooks()
    ):
        result.__class__ = BeforeDropout
    return result
