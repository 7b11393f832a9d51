"""A linear map that keeps no operand for backward, if one pass can make that operand again.

An activation's result is such an operand, and so is the gradient that leaves it: autograd keeps
their ingredients anyway.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise._kernels import linear as products
from edgewise._kernels import torch_private as private
from edgewise.fusion import routes


class Recipe(NamedTuple):
    """A tensor is `make(*sources)`."""

    make: Callable[..., Tensor]
    sources: list[Tensor]


def take(tensor: Tensor) -> Recipe | None:
    """The recipe of a Function's result, once. Its `ctx.remake` takes the tensors that it saved."""
    node: Any = tensor.grad_fn
    if (make := getattr(node, "remake", None)) is None:
        return None
    node.remake = None
    if private.version(tensor) or private.has_saved_tensor_hooks():
        return None
    try:
        with private.without_overrides():
            return Recipe(make, [source.detach() for source in node.saved_tensors])
    except RuntimeError:  # They have been written to, or freed.
        return None


def linear(rows: Tensor, recipe: Recipe | None, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear` of a matrix. With its `recipe`, backward computes `rows` again."""
    if recipe is None or not (torch.is_grad_enabled() and private.is_plain(weight, bias)):
        return products.linear(rows, weight, bias)
    is_usual = weight.ndim == 2 and weight.layout == torch.strided and weight.requires_grad
    if not is_usual or torch.is_autocast_enabled(rows.device.type) or private.in_forward_mode():
        return products.linear(rows, weight, bias)
    return _Linear.apply(rows, weight, bias, recipe.make, routes.hollow(rows), *recipe.sources)


class _Linear(torch.autograd.Function):
    """`twin` has the history of `rows`, and `make(*sources)` its numbers."""

    @staticmethod
    def forward(
        ctx: Any,
        rows: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        make: Callable[..., Tensor],
        twin: Tensor,
        *sources: Tensor,
    ) -> Tensor:
        ctx.make, ctx.bias_shape = make, None if bias is None else bias.shape
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(weight, twin, *sources)
        return products.linear(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        found: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        if (grad := grads[0]) is None:
            return tuple(found)
        (weight, twin, *sources), needs = ctx.saved_tensors, private.gradients_in_use(ctx)
        if needs[0]:
            found[0] = linear(grad, take(grad), weight.T, None)
        if needs[1]:
            term = products.Term(routes.alias(lambda: ctx.make(*sources), twin), None)
            found[1] = products.product_gradients(grad, [term], False)[0][0].weight
        if ctx.bias_shape is not None and needs[2]:
            found[2] = grad.sum_to_size(ctx.bias_shape)
        return tuple(found)
