"""A layer's matrix products on the CPU: by our kernel where that is faster, and into huge pages."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.backend import WIDE_FLOATS, context, core, dense, runs_natively
from edgewise._kernels.huge_pages import huge_empty, is_worth_huge_pages
from edgewise._kernels.recorded import call_op
from edgewise._kernels.sizes import COMPILER_HINTS, in_example, is_certain
from edgewise._kernels.torch_private import (
    Function,
    gradients_in_use,
    in_forward_mode,
    is_dynamo_tracing,
    is_exporting,
    is_plain,
    runs_forward_alone,
)

# Our kernel begins by copying the weight.
_MOST_WEIGHTS_PER_ROW = 1 << 12
# It repays a step of autograd once there are many products, or many rows that leave the cache.
_LEAST_ROWS = 1 << 8
_LEAST_PRODUCTS = 1 << 22
_MANY_ROWS = 1 << 10
_LEAST_ELEMENTS = 1 << 17


class Term(NamedTuple):
    """`x @ weight.T`. For gradients, an operand is None unless the other one wants its own."""

    x: Any
    weight: Any


def linear(x: Tensor, weight: Tensor, addend: Tensor | None = None) -> Tensor:
    """`x @ weight.T + addend`, where the addend is a bias or has the result's shape."""
    if _is_large_and_plain(x, weight, addend):
        return _Linear.apply(x, weight, addend)
    if _is_recorded_to_serve(x) and _may_be_large(x, weight, addend):
        return call_op(torch.ops.edgewise.linear.default, x, weight, addend)
    return linear_in_torch(x, weight, addend)


def add_linear_(total: Tensor, x: Tensor, weight: Tensor) -> None:
    """`total += x @ weight.T`, for matrices of one type and outside autocast."""
    is_dense = is_plain(total, x, weight) and x.is_contiguous() and total.is_contiguous()
    if is_dense and _is_worth_a_call(x, weight.shape[0]) and _fits(x, weight, total):
        _AddedLinear.apply(total, x, weight)
    else:
        total.addmm_(x, weight.T)


def linear_in_torch(x: Tensor, weight: Tensor, addend: Tensor | None) -> Tensor:
    """`linear` by torch's own ops."""
    if addend is None or addend.ndim == 1:
        return torch.nn.functional.linear(x, weight, addend)
    return torch.nn.functional.linear(x, weight) + addend


def apply_linear(module: torch.nn.Module, x: Tensor, addend: Tensor | None = None) -> Tensor:
    """`module(x) + addend`. A module that a user replaced or hooked is called as usual."""
    if type(module) is torch.nn.Linear and (addend is None or module.bias is None):
        operands = x, module.weight, module.bias if addend is None else addend
        is_gain = _is_large_and_plain(*operands) or (
            _is_recorded_to_serve(x) and _may_be_large(*operands)
        )
        if is_gain and runs_forward_alone(module):
            return linear(*operands)
    return module(x) if addend is None else module(x) + addend


def _is_recorded_to_serve(x: Tensor) -> bool:
    """Whether a program is being exported, or compiled for a large `x` without gradients."""
    if is_exporting():
        return True
    is_inference = is_dynamo_tracing() and COMPILER_HINTS and not torch.is_grad_enabled()
    return is_inference and x.ndim == 2 and in_example(x.shape[0]) >= _MANY_ROWS


def _may_be_large(x: Tensor, weight: Tensor, addend: Tensor | None) -> bool:
    """Whether `_is_large_and_plain` may hold when the program that is being recorded runs."""
    given = [x, weight] if addend is None else [x, weight, addend]
    return (
        x.ndim == weight.ndim == 2
        and x.dtype in WIDE_FLOATS
        and {(t.device.type, t.dtype, t.layout) for t in given} == {("cpu", x.dtype, torch.strided)}
        and not [t for t in given if hasattr(t, "__tensor_flatten__")]  # as quantised weights have
        and not is_certain(x.shape[0] < _LEAST_ROWS)
        and not torch.is_autocast_enabled("cpu")
    )


def _is_large_and_plain(x: Tensor, weight: Tensor, addend: Tensor | None) -> bool:
    return (
        is_plain(x, weight, addend)
        and x.ndim == weight.ndim == 2
        and (
            _is_worth_a_call(x, weight.shape[0])
            or is_worth_huge_pages(x, x.shape[0] * max(weight.shape))
        )
        and _fits(x, weight, addend)
        and not torch.is_autocast_enabled("cpu")
    )


def _fits(x: Tensor, weight: Tensor, addend: Tensor | None) -> bool:
    """Whether the operands belong together. If not, torch broadcasts them or names the fault."""
    others = [weight] if addend is None else [weight, addend]
    return (
        x.shape[1] == weight.shape[1]
        and (addend is None or addend.shape in ((len(weight),), (len(x), len(weight))))
        and all(each.is_cpu and each.dtype == x.dtype for each in others)
    )


def is_large_product(rows: int, in_size: int, out_size: int) -> bool:
    """Whether `linear` may gain on torch at these sizes."""
    return rows >= _LEAST_ROWS and (
        rows * in_size * out_size >= _LEAST_PRODUCTS
        or (rows >= _MANY_ROWS and rows * max(in_size, out_size) >= _LEAST_ELEMENTS)
    )


def _is_worth_a_call(x: Tensor, out_size: int) -> bool:
    rows, in_size = x.shape
    is_large = is_large_product(rows, in_size, out_size)
    return is_large and _suits_kernel(x, [in_size], out_size) and not in_forward_mode()


def _suits_kernel(like: Tensor, in_sizes: Sequence[int], out_size: int) -> bool:
    if not (like.is_cpu and like.dtype in WIDE_FLOATS and runs_natively(like)):
        return False
    most = like.shape[0] * _MOST_WEIGHTS_PER_ROW
    return all(size * out_size <= most and core.suits_linear(size, out_size) for size in in_sizes)


def sum_of_products(terms: Sequence[Term], addend: Tensor | None) -> Tensor:
    """The terms of plain matrices plus a bias or a matrix, without a history. The sizes fit."""
    first, weight = terms[0]
    rows, out_size = first.shape[0], weight.shape[0]
    in_sizes = [x.shape[1] for x, _ in terms if x.is_contiguous()]
    if len(in_sizes) == len(terms) and _suits_kernel(first, in_sizes, out_size):
        out = first.new_empty(rows, out_size)
        core.linear(context(out), ([(x, w.contiguous()) for x, w in terms], dense(addend)), out)
        return out
    out = huge_empty(first, rows, out_size)
    if addend is None:
        torch.mm(first, weight.T, out=out)
    else:
        torch.addmm(addend, first, weight.T, out=out)
    for x, weight in terms[1:]:
        out.addmm_(x, weight.T)
    return out


def needed_term(saved: Sequence[Any], wants_x: bool, wants_weight: bool) -> Term:
    """What `product_gradients` takes for the wanted gradients of the `saved` (x, weight)."""
    x, weight = saved
    return Term(x if wants_weight else None, weight if wants_x else None)


def product_gradients(
    grad: Tensor, terms: Sequence[Term], wants_bias: bool
) -> tuple[list[Term], Tensor | None]:
    """The gradients of the operands of `sum_of_products`, and that of its bias."""
    if torch.is_grad_enabled() or not _are_for_kernel(grad, terms):
        found = [
            Term(None if w is None else linear(grad, w.T), None if x is None else grad.T @ x)
            for x, w in terms
        ]
        return found, grad.sum(0) if wants_bias else None
    (rows, out_size), new = grad.shape, grad.new_empty
    found = [
        Term(
            None if weight is None else new(rows, weight.shape[1]),
            None if x is None else new(out_size, x.shape[1]),
        )
        for x, weight in terms
    ]
    bias_grad = new(out_size) if wants_bias else None
    pairs = zip(terms, found, strict=True)
    given = [(x, dense(w), *own) for (x, w), own in pairs if x is not None or w is not None]
    core.linear_gradients(context(grad), grad.contiguous(), (given, bias_grad))
    return found, bias_grad


def _are_for_kernel(grad: Tensor, terms: Sequence[Term]) -> bool:
    operands = [each for term in terms for each in term if each is not None]
    return (
        bool(operands)
        and is_plain(grad, *operands)
        and not in_forward_mode()
        and all(x is None or x.is_contiguous() for x, _ in terms)
        and _suits_kernel(grad, [each.shape[1] for each in operands], grad.shape[1])
    )


class _Linear(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, addend: Tensor | None) -> Tensor:
        ctx.has_bias = addend is not None and addend.ndim == 1
        needs = ctx.needs_input_grad
        ctx.save_for_backward(x if needs[1] else None, weight if needs[0] else None)
        return sum_of_products([Term(x, weight)], addend)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,) = grads
        wants_x, wants_weight, wants_addend = [*gradients_in_use(ctx), False][:3]
        term = needed_term(ctx.saved_tensors, wants_x, wants_weight)
        (found,), bias_grad = product_gradients(grad, [term], wants_addend and ctx.has_bias)
        return (*found, grad if wants_addend and not ctx.has_bias else bias_grad)


class _AddedLinear(Function):
    @staticmethod
    def forward(ctx: Any, total: Tensor, x: Tensor, weight: Tensor) -> Tensor:
        _, wants_x, wants_weight = ctx.needs_input_grad
        ctx.save_for_backward(x if wants_weight else None, weight if wants_x else None)
        ctx.mark_dirty(total)
        core.linear(context(total), ([(x, weight.contiguous())], total), total)
        return total

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        term = needed_term(ctx.saved_tensors, *gradients_in_use(ctx)[1:])
        (found,), _ = product_gradients(grads[0], [term], False)
        return (grads[0], *found)
