"""Linear maps and their activations, as one call of the core and one node of autograd.

On a batch of small graphs, torch spends longer between these steps than in them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels.backend import context, core, dense, runs_natively
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.torch_private import (
    Function,
    gradients_in_use,
    in_forward_mode,
    is_plain,
    pulled_back,
)

# The numbers of the C++ enumerators.
NONE, RELU, LEAKY_RELU, SILU = range(4)


class Activation(NamedTuple):
    """What follows a linear map. Only a leaky ReLU has a slope."""

    kind: int
    slope: float = 0.0

    def in_torch(self, x: Tensor) -> Tensor:
        if self.kind == LEAKY_RELU:
            return F.leaky_relu(x, self.slope)
        return x if self.kind == NONE else F.relu(x) if self.kind == RELU else F.silu(x)


def perceptron(
    x: Tensor, parameters: Sequence[Any], activations: Sequence[Activation]
) -> Tensor | None:
    """The layers applied in turn, or None if torch should apply them.

    Args:
        x: A matrix.
        parameters: The first layer's weight and its bias or None, then the second's, and so on.
        activations: That of each layer.
    """
    if not (
        is_plain(x, *parameters)
        and runs_natively(x)
        and not (in_forward_mode() or torch.is_autocast_enabled("cpu"))
        and core.fits_perceptron(x := x.contiguous(), parameters)
    ):
        return None
    if not wants_derivative(*parameters, x):
        return _applied(x, activations, parameters, None)
    # This keeps x. Torch does so only for the weight's sake, and otherwise lets it be overwritten.
    return _Perceptron.apply(activations, x, *parameters) if parameters[0].requires_grad else None


def _applied(
    x: Tensor, activations: Sequence[Activation], parameters: Sequence[Any], hidden: Tensor | None
) -> Tensor:
    out = x.new_empty(x.shape[0], parameters[-2].shape[0])
    core.perceptron(context(x), (x, activations, parameters, hidden), out)
    return out


class _Perceptron(Function):
    @staticmethod
    def forward(ctx: Any, activations: Sequence[Activation], x: Tensor, *parameters: Any) -> Tensor:
        kept = parameters[: -2 if activations[-1].kind == NONE else None : 2]
        hidden = x.new_empty(x.shape[0], sum([weight.shape[0] for weight in kept]))
        ctx.activations = activations
        ctx.save_for_backward(hidden, x, *parameters)
        return _applied(x, activations, parameters, hidden)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (hidden, *inputs) = grads, ctx.saved_tensors
        in_use = iter(gradients_in_use(ctx))
        wanted = [each is not None and next(in_use) for each in inputs]
        if torch.is_grad_enabled() or in_forward_mode() or not is_plain(grad, hidden, *inputs):
            return None, *_gradients_in_torch(ctx.activations, inputs, wanted, grad)
        x, *parameters = inputs = list(map(dense, inputs))  # A hook may have laid them out anew.
        found = [
            torch.empty_like(inputs[i]) if is_wanted else None for i, is_wanted in enumerate(wanted)
        ]
        network = x, ctx.activations, parameters, hidden.contiguous()
        core.perceptron_gradients(context(grad), network, grad.contiguous(), found)
        return None, *found


def _gradients_in_torch(
    activations: Sequence[Activation], inputs: Sequence[Any], wanted: Sequence[bool], grad: Tensor
) -> list[Tensor | None]:
    """The same from a second forward pass, so that they can be differentiated again."""
    makes_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases keep the uses of a shared weight apart, and its hooks from running twice.
        own: list[Any] = [None if each is None else each.view_as(each) for each in inputs]
        out, *parameters = own
        for i, activation in enumerate(activations):
            out = activation.in_torch(F.linear(out, *parameters[2 * i : 2 * i + 2]))
    asked = [each for each, is_wanted in zip(own, wanted, strict=True) if is_wanted]
    found = iter(pulled_back([out], asked, [grad], makes_graph))
    return [next(found) if is_wanted else None for is_wanted in wanted]
