"""Fused attention. include/edgewise/attention.h defines it and gives the shapes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from edgewise._kernels.backend import SCORES, accumulator, context, core, dense, runs_natively
from edgewise._kernels.edge_softmax import edge_softmax
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.locality import gathering, in_lasting_order
from edgewise._kernels.messages import sddmm, spmm
from edgewise._kernels.op import Op, Saved
from edgewise._kernels.portable.dropout import drop
from edgewise._kernels.torch_private import is_transformed


class Inputs(NamedTuple):
    """The op's arguments. The first six are differentiable."""

    query: Tensor
    key: Tensor
    value: Tensor | None
    vector: Tensor | None
    edge_weight: Tensor | None
    bias: Tensor | None
    seed: Tensor | None
    score: str
    factor: float
    dropout: float
    with_weights: bool

    @property
    def reads_edge_ids(self) -> bool:
        return self.seed is not None or self.edge_weight is not None or self.with_weights


def _native_inputs(given: Inputs) -> tuple[Any, ...]:
    return (SCORES[given.score], *map(dense, given[:5]), given.factor, given.dropout, given.seed)


class _Attention(Op):
    """Returns the output, statistics for the backward pass, and the weights if they are wanted."""

    name = "attention"

    def allocate(self, layouts: Layouts, *args: Any) -> tuple[Tensor, ...]:
        given = Inputs(*args)
        _, heads, size = (given.key if given.value is None else given.value).shape
        new, wide = given.key.new_empty, accumulator(given.key.dtype)
        return (
            new(layouts.num_dst, heads, size),
            new(layouts.num_dst, 2, heads, dtype=wide),
            new(layouts.num_edges if given.with_weights else 0, heads, dtype=wide),
        )

    def native(self, layouts: Layouts, *args: Any) -> tuple[Tensor, ...]:
        given = Inputs(*args)
        out, stats, weights = self.allocate(layouts, *args)
        tensors = (dense(given.bias), out, stats, weights if given.with_weights else None)
        adjacency = gathering(layouts, "csc", out, given.reads_edge_ids)
        core.attention(context(out), adjacency, _native_inputs(given), tensors)
        return out, stats, weights

    def composite(self, layouts: Layouts, *args: Any) -> tuple[Tensor, ...]:
        dtype = args[0].dtype
        given = Inputs._make(
            [*(t if t is None else t.to(accumulator(dtype)) for t in args[:6]), *args[6:]]
        )
        if given.score == "dot":
            scores = sddmm(layouts, given.key, given.query, "dot", "u", "v") * given.factor
        else:
            scores = leaky_relu(
                sddmm(layouts, given.key, given.query, "add", "u", "v"), given.factor
            )
            if given.vector is not None:
                scores = (scores * given.vector).sum(2, keepdim=True)
        weights = edge_softmax(layouts, scores.squeeze(2), "v")
        if given.seed is not None:
            weights = drop(weights, given.dropout, given.seed)
        if given.edge_weight is not None:
            weights = weights * given.edge_weight.unsqueeze(1)
        value = given.key if given.value is None else given.value
        out = spmm(layouts, value, weights.unsqueeze(2), "mul", "u", "e", "sum", "v")
        out = out if given.bias is None else out + given.bias
        stats = weights.new_zeros(layouts.num_dst, 2, weights.shape[1])
        return (
            out.to(dtype),
            stats,
            weights if given.with_weights else stats.new_zeros(0, out.shape[1]),
        )

    def save(self, ctx: Saved, output: Sequence[Tensor], *args: Any) -> None:
        ctx.options, ctx.out_shape = args[7:], output[0].shape
        ctx.has_stats = runs_natively(output[0])
        ctx.mark_non_differentiable(*output[1 : 2 if Inputs(*args).with_weights else 3])
        ctx.save_for_backward(*args[:7], output[1])

    def vjp(
        self, ctx: Saved, grad: Tensor | None, _: None, grad_weights: Tensor | None
    ) -> Sequence[Tensor | None]:
        *tensors, stats = ctx.saved_tensors
        given = Inputs(*tensors, *ctx.options)
        grad = given.key.new_zeros(ctx.out_shape) if grad is None else grad
        grad_weights = grad_weights if given.with_weights else None
        fused = ctx.has_stats and runs_natively(grad)
        if torch.is_grad_enabled() or is_transformed() or not fused:
            return self._differentiate_composite(ctx, given, grad, grad_weights)
        grads = _attention_backward(ctx.layouts, *given, stats, grad, grad_weights, ctx.needs[4])
        grads = (*grads, grad.sum(0) if ctx.needs[5] else None)
        return [found if needed else None for found, needed in zip(grads, ctx.needs, strict=False)]

    def _differentiate_composite(
        self, ctx: Saved, given: Inputs, grad: Tensor, grad_weights: Tensor | None
    ) -> Sequence[Tensor | None]:
        """Slower, but the result can be differentiated again."""
        create_graph = torch.is_grad_enabled()
        with torch.enable_grad():
            # One input may be computed from another. Fresh aliases keep their gradients apart.
            args: list[Any] = list(given)
            wanted = [i for i, needed in enumerate(ctx.needs) if needed]
            for i in wanted:
                args[i] = args[i].view_as(args[i])
            out, _, weights = self.composite(ctx.layouts, *args)
        pairs = [(out, grad)]
        if grad_weights is not None and weights.requires_grad:
            pairs.append((weights, grad_weights))
        outputs, grads = zip(*pairs, strict=True)
        inputs = [args[i] for i in wanted]
        found = iter(torch.autograd.grad(outputs, inputs, grads, create_graph=create_graph))
        return [next(found) if needed else None for needed in ctx.needs]


class _AttentionBackward(Op):
    """The gradients of the first five inputs; empty for one that is absent or not wanted."""

    name = "attention_backward"

    def allocate(self, layouts: Layouts, *args: Any) -> tuple[Tensor, ...]:
        return tuple(args[0].new_empty(0 if t is None else t.shape) for t in self._wanted(args))

    def native(self, layouts: Layouts, *args: Any) -> tuple[Tensor, ...]:
        grads = self.allocate(layouts, *args)
        given = Inputs(*args[:-4])
        # The vector's gradient is a sum over all rows, whose rounding follows their order.
        formats = (
            gathering(layouts, name, args[-3], given.reads_edge_ids)
            if given.vector is None
            else in_lasting_order(layouts, name, given.reads_edge_ids)
            for name in ("csc", "csr")
        )
        core.attention_backward(
            context(args[0]),
            *formats,
            _native_inputs(given),
            tuple(map(dense, args[-4:-1])),
            tuple(
                None if t is None else out for t, out in zip(self._wanted(args), grads, strict=True)
            ),
        )
        return grads

    @staticmethod
    def _wanted(args: Sequence[Any]) -> Sequence[Tensor | None]:
        return (*args[:4], args[4] if args[-1] else None)


attention = _Attention()
_attention_backward = _AttentionBackward()
