"""SpMM with sum or mean, and SDDMM. The derivatives of each are the two of them again.

Either operand may belong to sources ("u"), destinations ("v") or edges ("e"). The two have the same
number of dimensions, and those after the first broadcast.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise._kernels import plan
from edgewise._kernels.backend import COMBINES, REDUCERS, TARGETS, context, core
from edgewise._kernels.compact_rows import grouped
from edgewise._kernels.layouts import GROUPED_BY, Layouts
from edgewise._kernels.locality import gathering
from edgewise._kernels.op import Op, Saved, batch_as_features
from edgewise._kernels.portable import messages as portable
from edgewise._kernels.short_runs import channels_last
from edgewise._kernels.unsorted import skips_sort, sum_unsorted

NO_OPTIONS = (None, None, None, None)


def message_shape(lhs: Tensor, rhs: Tensor | None) -> list[int]:
    """The broadcast feature dimensions."""
    _, *sizes = lhs.shape
    if rhs is not None:
        _, *others = rhs.shape
        for dim, size in enumerate(others):
            if sizes[dim] == 1:
                sizes[dim] = size
    return sizes


def native_message(
    lhs: Tensor, rhs: Tensor | None, combine: str, lhs_target: str, rhs_target: str
) -> tuple[Any, ...]:
    rhs = None if rhs is None else rhs.contiguous()
    return (COMBINES[combine], lhs.contiguous(), TARGETS[lhs_target], rhs, TARGETS[rhs_target])


def native_adjacency(
    layouts: Layouts,
    name: str,
    lhs: Tensor,
    rhs: Tensor | None,
    lhs_target: str,
    rhs_target: str,
    writes_edges: bool = False,
) -> tuple[Any, ...]:
    """The format `name` as the extension takes it, in the order that suits what is gathered."""
    if layouts.num_edges < plan.LEAST_PLANNED_EDGES and name in layouts.formats:
        return layouts.native(name)
    with_ids = writes_edges or lhs_target == "e" or (rhs is not None and rhs_target == "e")
    far = "u" if name == "csc" else "v"
    rows = lhs if lhs_target == far else rhs if rhs_target == far else None
    if rows is None:
        return grouped(layouts, name, with_ids)
    return gathering(layouts, name, rows, with_ids)


class Arguments(NamedTuple):
    """What the ops here take after the relation. SDDMM takes the first five."""

    lhs: Tensor
    rhs: Tensor | None
    combine: str
    lhs_target: str
    rhs_target: str
    reduce: str = "sum"
    onto: str = "v"
    winner_type: torch.dtype | None = None  # for max and min

    @property
    def message(self) -> tuple[Tensor, Tensor | None, str, str, str]:
        return self.lhs, self.rhs, self.combine, self.lhs_target, self.rhs_target


class MessageOp(Op):
    """Rules for ops whose arguments begin with (lhs, rhs, combine, lhs_target, rhs_target)."""

    def save(
        self, ctx: Saved, output: object, lhs: Tensor, rhs: Tensor | None, *options: object
    ) -> None:
        ctx.options, ctx.shapes = options, (lhs.shape, None if rhs is None else rhs.shape)
        combine = options[0]
        multiplies = combine in ("mul", "div", "dot")
        ctx.save_for_backward(
            lhs if multiplies and ctx.needs[1] else None,
            rhs if multiplies and (ctx.needs[0] or combine == "div") else None,
            *(output[1:] if isinstance(output, tuple) else ()),
        )

    def jvp(
        self,
        output: Tensor,
        tangents: Sequence[Tensor],
        layouts: Layouts,
        lhs: Tensor,
        rhs: Tensor,
        combine: str,
        *options: object,
    ) -> Any:
        return message_tangent(
            lambda a, b, how: self(layouts, a, b, how, *options), combine, lhs, rhs, *tangents[:2]
        )

    def vmap(
        self,
        dims: Sequence[int | None],
        layouts: Layouts,
        lhs: Tensor,
        rhs: Tensor,
        *options: object,
    ) -> Tensor | tuple[Tensor, ...]:
        return self(layouts, *map(batch_as_features, (lhs, rhs), dims), *options)


class _Spmm(MessageOp):
    name = "spmm"

    def allocate(self, layouts: Layouts, *args: Any) -> Tensor:
        return _reduced_rows(layouts, Arguments(*args))

    def native(
        self,
        layouts: Layouts,
        lhs: Tensor,
        rhs: Tensor | None,
        combine: str,
        lhs_target: str,
        rhs_target: str,
        reduce: str,
        onto: str,
    ) -> Tensor:
        if (
            rhs is not None
            and rhs.ndim > 2
            and rhs_target == "e" != lhs_target
            and (turned := channels_last(layouts, lhs, rhs))
        ):
            out = self.native(layouts, *turned, combine, lhs_target, rhs_target, reduce, onto)
            return lhs.new_empty(len(out), *lhs.shape[1:]).copy_(
                out.transpose(1, 2).unflatten(2, lhs.shape[2:])
            )
        out = lhs.new_empty(layouts.count(onto), *message_shape(lhs, rhs))
        message, reducer = (
            native_message(lhs, rhs, combine, lhs_target, rhs_target),
            REDUCERS[reduce],
        )
        if skips_sort(layouts, onto, out) and sum_unsorted(
            layouts, message, reducer, onto, (out, None, None)
        ):
            return out
        adjacency = native_adjacency(layouts, GROUPED_BY[onto], lhs, rhs, lhs_target, rhs_target)
        core.spmm(context(out), adjacency, message, reducer, out, NO_OPTIONS)
        return out

    def portable(self, layouts: Layouts, *args: Any) -> Tensor:
        given = Arguments(*args)
        out = _reduced_rows(layouts, given)
        return portable.spmm(layouts, given.message, given.reduce, given.onto, out)

    def vjp(self, ctx: Saved, grad: Tensor) -> Sequence[Tensor | None]:
        combine, lhs_target, _, reduce, onto = ctx.options
        if reduce == "mean":
            # One over a hub's degree is too small for float16.
            wide = torch.float32 if grad.dtype == torch.float16 else grad.dtype
            share = ctx.layouts.degree_power(onto, -1.0, wide).view(-1, *[1] * (grad.ndim - 1))
            if combine == "copy" and wide == grad.dtype:
                # This saves a pass over the gradient.
                shape = ctx.shapes[0]
                return (_collect(ctx.layouts, grad, share, "mul", onto, onto, lhs_target, shape),)
            grad = (grad * share).to(grad.dtype)
        return _operand_gradients(ctx, grad, onto)


class _Sddmm(MessageOp):
    name = "sddmm"

    def allocate(self, layouts: Layouts, lhs: Tensor, rhs: Tensor | None, *options: str) -> Tensor:
        sizes = message_shape(lhs, rhs)
        return lhs.new_empty(
            layouts.num_edges, *([*sizes[:-1], 1] if options[0] == "dot" else sizes)
        )

    def native(
        self,
        layouts: Layouts,
        lhs: Tensor,
        rhs: Tensor | None,
        combine: str,
        lhs_target: str,
        rhs_target: str,
    ) -> Tensor:
        out = self.allocate(layouts, lhs, rhs, combine)
        if combine == "dot" and lhs.shape[-1] == 1:
            combine = "mul"
        name = plan.sddmm_format(layouts, lhs, combine, lhs_target, rhs_target)
        adjacency = native_adjacency(
            layouts, name, lhs, rhs, lhs_target, rhs_target, writes_edges=True
        )
        message = native_message(lhs, rhs, combine, lhs_target, rhs_target)
        core.sddmm(context(out), adjacency, message, out)
        return out

    def portable(self, layouts: Layouts, *args: Any) -> Tensor:
        return portable.sddmm(layouts, args, self.allocate(layouts, *args))

    def vjp(self, ctx: Saved, grad: Tensor) -> Sequence[Tensor | None]:
        return _operand_gradients(ctx, grad, "e")


spmm = _Spmm()
sddmm = _Sddmm()


def _reduced_rows(layouts: Layouts, given: Arguments) -> Tensor:
    return given.lhs.new_empty([layouts.count(given.onto), *message_shape(given.lhs, given.rhs)])


def message_tangent(
    apply: Callable[[Tensor, Tensor, str], Tensor],
    combine: str,
    lhs: Tensor,
    rhs: Tensor,
    d_lhs: Tensor,
    d_rhs: Tensor,
) -> Tensor:
    """The derivative of `apply(lhs, rhs, combine)`, which is linear in the messages."""
    if combine in ("copy", "add", "sub"):
        return apply(d_lhs, d_rhs, combine)
    if combine == "div":
        return apply(d_lhs, rhs, "div") - apply(lhs, _over_square(d_rhs, rhs), "mul")
    return apply(d_lhs, rhs, combine) + apply(lhs, d_rhs, combine)


def _over_square(values: Tensor, divisor: Tensor) -> Tensor:
    """A node without edges often holds a zero divisor, which must not make its gradient NaN."""
    divisor = torch.where((divisor == 0) & (values == 0), 1, divisor)
    return values / divisor / divisor


def _operand_gradients(ctx: Saved, grad: Tensor, at: str) -> list[Tensor | None]:
    """`grad` is the gradient of the messages, and belongs to the target `at`."""
    combine, *targets = ctx.options[:3]
    lhs, rhs = ctx.saved_tensors
    found: list[Tensor | None] = [None, None]
    for side, other in ((0, rhs), (1, lhs)):
        if not ctx.needs[side]:
            continue
        how = "copy" if other is None else "div" if combine == "div" and side == 0 else "mul"
        result = _collect(
            ctx.layouts, grad, other, how, at, targets[1 - side], targets[side], ctx.shapes[side]
        )
        if side == 1 and combine in ("sub", "div"):
            result = -(_over_square(result, rhs) if combine == "div" else result)
        found[side] = result
    return found


def _collect(
    layouts: Layouts,
    lhs: Tensor,
    rhs: Tensor | None,
    combine: str,
    lhs_target: str,
    rhs_target: str,
    onto: str,
    shape: Sequence[int],
) -> Tensor:
    """Sums a copy, product or quotient onto a target and down to `shape`, without storing it."""
    if rhs is None:
        lhs = _summed_to(lhs, (lhs.shape[0], *shape[1:]))
        if onto == lhs_target == "e":
            return lhs
    if onto != "e":
        total = spmm(layouts, lhs, rhs, combine, lhs_target, rhs_target, "sum", onto)
        return _summed_to(total, shape)
    full = [0, *message_shape(lhs, rhs)]
    summed = [dim for dim in range(1, len(full)) if shape[dim] != full[dim]]
    if rhs is None or not summed:
        return sddmm(layouts, lhs, rhs, combine, lhs_target, rhs_target)
    if combine == "div":
        rhs = rhs.reciprocal()
    # Where only one factor varies it can be summed first. The rest is a dot product.
    both = [dim for dim in summed if lhs.shape[dim] == rhs.shape[dim]]
    kept = [dim for dim in range(len(full)) if dim not in both]

    def with_sum_last(factor: Tensor) -> Tensor:
        if alone := [dim for dim in summed if dim not in both and factor.shape[dim] != 1]:
            factor = factor.sum(alone, keepdim=True)
        sizes = [factor.shape[dim] for dim in kept]
        return factor.permute(*kept, *both).reshape(*sizes, math.prod(full[dim] for dim in both))

    products = sddmm(layouts, with_sum_last(lhs), with_sum_last(rhs), "dot", lhs_target, rhs_target)
    return products.reshape(shape)


def _summed_to(values: Tensor, shape: Sequence[int]) -> Tensor:
    # Even with nothing to sum, a call of torch costs as much as a small graph's kernel.
    return values if values.shape == shape else values.sum_to_size(shape)
