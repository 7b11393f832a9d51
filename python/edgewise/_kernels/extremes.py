"""SpMM with max or min. Each output element's gradient goes to the first message that won it."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import tracing
from edgewise._kernels.backend import REDUCERS, accumulator, context, core, runs_natively
from edgewise._kernels.layouts import GROUPED_BY, Layouts
from edgewise._kernels.locality import lasting_node_order
from edgewise._kernels.messages import (
    NO_OPTIONS,
    Arguments,
    MessageOp,
    message_shape,
    message_tangent,
    native_adjacency,
    native_message,
)
from edgewise._kernels.op import Op, Saved, batch_as_features, wants_derivative
from edgewise._kernels.portable import messages as portable
from edgewise._kernels.torch_private import is_onnx_exporting, is_tracing


class _SpmmExtreme(MessageOp):
    """Given a type for them, also returns each operand's winning rows, or -1 where none won."""

    name = "spmm_extreme"

    def allocate(self, layouts: Layouts, *args: Any) -> tuple[Tensor, ...]:
        return _outputs(layouts, Arguments(*args))

    def native(self, layouts: Layouts, *args: Any) -> tuple[Tensor, ...]:
        given = Arguments(*args)
        outputs = _outputs(layouts, given)
        _reduce_into(layouts, given, *outputs)
        return outputs

    def portable(self, layouts: Layouts, *args: Any) -> tuple[Tensor, ...]:
        given, outputs = Arguments(*args), self.allocate(layouts, *args)
        return portable.spmm_extreme(layouts, given.message, given.reduce, given.onto, outputs)

    def run_in_program(self, structure: Sequence[Any], *args: Any) -> Any:
        # A program's winners have the type of its ids. AOTInductor before torch 2.12 names another.
        winner_type = None if args[-1] is None else structure[1].dtype
        return super().run_in_program(structure, *args[:-1], winner_type)

    def vjp(self, ctx: Saved, grad: Tensor, *_: None) -> Sequence[Tensor | None]:
        combine = ctx.options[0]
        lhs, rhs, *winners = ctx.saved_tensors
        grads = [grad, -grad if combine == "sub" and ctx.needs[1] else grad]
        if rhs is not None:
            factor = _take(rhs, winners[1], fill=1)
            grads[0] = grad * factor if combine == "mul" else grad / factor
        if lhs is not None:
            won = _take(lhs, winners[0])
            grads[1] = grad * won if combine == "mul" else -grads[0] * won / factor
        return [
            scatter_winners(ctx.layouts, grads[side], winners[side], list(ctx.shapes[side]))
            if ctx.needs[side]
            else None
            for side in (0, 1)
        ]

    def jvp(
        self,
        output: Any,
        tangents: Sequence[Tensor],
        layouts: Layouts,
        lhs: Tensor,
        rhs: Tensor,
        combine: str,
        *options: object,
    ) -> Any:
        def at_winners(a: Tensor, b: Tensor, how: str) -> Tensor:
            a = _take(a, output[1])
            if how == "copy":
                return a
            return getattr(torch, how)(a, _take(b, output[2], fill=int(how == "div")))

        return message_tangent(at_winners, combine, lhs, rhs, *tangents[:2]), None, None


class _ScatterWinners(Op):
    """The adjoint of `_take` on an operand of this shape."""

    name = "scatter_winners"

    def allocate(self, _: Layouts, values: Tensor, winners: Tensor, shape: list[int]) -> Tensor:
        return values.new_empty(shape)

    def native(self, layouts: Layouts, values: Tensor, winners: Tensor, shape: list[int]) -> Tensor:
        out = values.new_empty(shape, dtype=accumulator(values.dtype))
        columns = None if values.shape[1:] == out.shape[1:] else _columns(values, shape)
        among_nodes = values.shape[0] == shape[0] == layouts.num_dst
        order = lasting_node_order(layouts, values) if among_nodes else None
        tensors = values.contiguous(), winners.contiguous(), columns, order
        core.scatter_winners(context(out), tensors, out)
        return out.to(values.dtype)

    def portable(self, _: Layouts, values: Tensor, winners: Tensor, shape: list[int]) -> Tensor:
        columns = _columns(values, shape)
        out = values.new_empty(shape[0], math.prod(shape[1:]), dtype=accumulator(values.dtype))
        values, winners = (t.reshape(len(t), len(columns)) for t in (values, winners))
        return portable.scatter_winners(values, winners, columns, out).view(shape).to(values.dtype)

    def save(self, ctx: Saved, output: Tensor, values: Tensor, winners: Tensor, _: object) -> None:
        ctx.save_for_backward(winners)

    def vjp(self, ctx: Saved, grad: Tensor) -> Sequence[Tensor]:
        return (_take(grad, *ctx.saved_tensors),)

    def jvp(
        self,
        output: Tensor,
        tangents: Sequence[Tensor],
        layouts: Layouts,
        _: Tensor,
        winners: Tensor,
        shape: list[int],
    ) -> Tensor:
        return self(layouts, tangents[0], winners, shape)

    def vmap(
        self,
        dims: Sequence[int | None],
        layouts: Layouts,
        values: Tensor,
        winners: Tensor,
        shape: list[int],
    ) -> Tensor:
        values, winners = torch.broadcast_tensors(*map(batch_as_features, (values, winners), dims))
        return self(layouts, values, winners, [shape[0], values.shape[1], *shape[1:]])


_spmm_extreme = _SpmmExtreme()
scatter_winners = _ScatterWinners()


def spmm_extreme(layouts: Layouts, lhs: Tensor, rhs: Tensor | None, *options: str) -> Tensor:
    """Takes the arguments of `spmm`, with the reducer "max" or "min"."""
    winner_type = None
    if not layouts.is_plain(lhs, rhs):
        # The call may be differentiated later, whatever it looks like now, and at any size.
        winner_type = (
            layouts.idtype if lhs.is_floating_point() and not is_onnx_exporting() else None
        )
    elif wants_derivative(lhs, rhs):
        fits = max(layouts.num_src, layouts.num_dst, layouts.num_edges) < 2**31
        winner_type = torch.int32 if fits else torch.int64
    elif runs_natively(lhs) and not tracing.active:
        # The op's empty tensors of winners would cost more than a small graph's kernel.
        given = Arguments(lhs, rhs, *options)  # type: ignore[arg-type]
        out = lhs.new_empty(layouts.count(given.onto), *message_shape(lhs, rhs))
        _reduce_into(layouts, given, out)
        return out
    return _spmm_extreme(layouts, lhs, rhs, *options, winner_type)[0]


def _outputs(layouts: Layouts, given: Arguments) -> tuple[Tensor, ...]:
    new, winner_type = given.lhs.new_empty, given.winner_type or torch.int32
    rows, sizes = layouts.count(given.onto), message_shape(given.lhs, given.rhs)
    wanted = 0 if given.winner_type is None else rows
    return (
        new(rows, *sizes),
        new(wanted, *sizes, dtype=winner_type),
        new(0 if given.rhs is None else wanted, *sizes, dtype=winner_type),
    )


def _reduce_into(layouts: Layouts, given: Arguments, out: Tensor, *winners: Tensor) -> None:
    lhs, rhs, combine, lhs_target, rhs_target, reduce, onto, _ = given
    adjacency = native_adjacency(layouts, GROUPED_BY[onto], lhs, rhs, lhs_target, rhs_target)
    message = native_message(lhs, rhs, combine, lhs_target, rhs_target)
    options: tuple[Tensor | None, ...] = NO_OPTIONS
    if winners:
        options = (None, None, *(each if each.shape[0] else None for each in winners))
    core.spmm(context(out), adjacency, message, REDUCERS[reduce], out, options)


def _take(operand: Tensor, winners: Tensor, fill: int = 0) -> Tensor:
    """The operand's element that won each output element, or `fill` where none did."""
    if is_tracing() or operand.shape[0] == 0:
        operand = torch.cat([operand, operand.new_zeros(1, *operand.shape[1:])])
    won = operand.expand(-1, *winners.shape[1:]).gather(0, winners.clamp(min=0).long())
    return torch.where(winners < 0, fill, won)


def _columns(values: Tensor, shape: Sequence[int]) -> Tensor:
    """Which column of an operand of this shape each column of `values` was broadcast from."""
    own = torch.arange(math.prod(shape[1:]), device=values.device).view(shape[1:])
    return own.expand(values.shape[1:]).contiguous().view(-1)
