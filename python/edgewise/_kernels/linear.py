"""Torch's matrix product, into memory with huge pages."""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.huge_pages import huge_empty, is_worth_huge_pages
from edgewise._kernels.torch_private import is_plain, runs_forward_alone


def linear(x: Tensor, weight: Tensor, addend: Tensor | None = None) -> Tensor:
    """`x @ weight.T + addend`, where the addend is a bias or has the result's shape."""
    if _is_large_and_plain(x, weight, addend):
        return _Linear.apply(x, weight, addend)
    if addend is None or addend.ndim == 1:
        return torch.nn.functional.linear(x, weight, addend)
    return torch.nn.functional.linear(x, weight) + addend


def apply_linear(module: torch.nn.Module, x: Tensor, addend: Tensor | None = None) -> Tensor:
    """`module(x) + addend`. A module that a user replaced or hooked is called as usual."""
    if (
        type(module) is torch.nn.Linear
        and (addend is None or module.bias is None)
        and _is_large_and_plain(x, module.weight, addend)
        and runs_forward_alone(module)
    ):
        return linear(x, module.weight, module.bias if addend is None else addend)
    return module(x) if addend is None else module(x) + addend


def _is_large_and_plain(x: Tensor, weight: Tensor, addend: Tensor | None) -> bool:
    return (
        is_plain(x, weight, addend)
        and x.ndim == weight.ndim == 2
        and is_worth_huge_pages(x, x.shape[0] * max(weight.shape))
        and (addend is None or addend.dtype == x.dtype)
        and not torch.is_autocast_enabled("cpu")
    )


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, addend: Tensor | None) -> Tensor:
        ctx.addend_shape = None if addend is None else addend.shape
        needs = ctx.needs_input_grad
        ctx.save_for_backward(x if needs[1] else None, weight if needs[0] else None)
        out = huge_empty(x, len(x), len(weight))
        if addend is None:
            return torch.mm(x, weight.T, out=out)
        return torch.addmm(addend, x, weight.T, out=out)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,) = grads
        x, weight = ctx.saved_tensors
        return (
            None if weight is None else linear(grad, weight.T),
            None if x is None else grad.T @ x,
            grad.sum_to_size(ctx.addend_shape) if ctx.needs_input_grad[2] else None,
        )
