"""GraphSAGE's step as one node of autograd: a map of each node, plus one of its neighbours' mean.

On the small blocks of a minibatch, the nodes that this spares cost as much as the arithmetic.
"""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.aggregate import aggregate
from edgewise._kernels.backend import WIDE_FLOATS
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import Term, product_gradients, sum_of_products
from edgewise._kernels.torch_private import Function, in_forward_mode


def mean_layer(
    layouts: Layouts,
    src: Tensor,
    dst: Tensor | None,
    maps: tuple[Tensor, Tensor, Tensor | None],
    maps_first: bool,
) -> Tensor | None:
    """`dst @ own.T + mean(src) @ others.T + bias`, or None unless all are plain CPU floats.

    Args:
        layouts: The edges, whose numbers of nodes the rows have.
        src: The sources' features.
        dst: The destinations' features, or None if they are the first rows of `src`.
        maps: (others, own, bias).
        maps_first: Whether to apply `others` before the mean.
    """
    others, own, bias = maps
    rows = src if dst is None else dst
    if not (
        layouts.is_plain(src, dst, *maps)
        and src.dtype in WIDE_FLOATS
        and all(t is None or (t.is_cpu and t.dtype == src.dtype) for t in (src, dst, *maps))
        and src.ndim == rows.ndim == others.ndim == own.ndim == 2
        and others.shape == (own.shape[0], src.shape[1])
        and own.shape[1] == rows.shape[1]
        and (bias is None or bias.shape == own.shape[:1])
        and not (in_forward_mode() or torch.is_autocast_enabled("cpu"))
    ):
        return None
    return _MeanLayer.apply(layouts, maps_first, src, others, dst, own, bias)[0]


def _mean(layouts: Layouts, rows: Tensor, addend: Tensor | None) -> Tensor:
    return aggregate(layouts, rows, None, addend, -1.0, 0.0, "v")


def _spread(layouts: Layouts, grad: Tensor) -> Tensor:
    """The transpose of the mean."""
    return aggregate(layouts, grad, None, None, 0.0, -1.0, "u")


class _MeanLayer(Function):
    """The mean is a second result, so that a second derivative can pass through it."""

    @staticmethod
    def forward(
        ctx: Any,
        layouts: Layouts,
        maps_first: bool,
        src: Tensor,
        others: Tensor,
        dst: Tensor | None,
        own: Tensor,
        bias: Tensor | None,
    ) -> tuple[Tensor, Tensor | None]:
        near = Term(src[: layouts.num_dst] if dst is None else dst, own)
        if maps_first:
            mean, sent = None, sum_of_products([Term(src, others)], None)
            out = _mean(layouts, sent, sum_of_products([near], bias))
        else:
            mean = _mean(layouts, src, None)
            out = sum_of_products([near, Term(mean, others)], bias)
        ctx.layouts, ctx.maps_first, ctx.has_dst = layouts, maps_first, dst is not None
        ctx.set_materialize_grads(False)
        of_src, of_others, of_dst, of_own, _ = ctx.needs_input_grad[2:]
        ctx.save_for_backward(
            (src if maps_first else mean) if of_others else None,
            others if of_src else None,
            (src if dst is None else dst) if of_own else None,
            own if (of_src if dst is None else of_dst) else None,
        )
        return out, mean

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        grad, mean_grad = grads
        layouts, (far_rows, others, rows, own) = ctx.layouts, ctx.saved_tensors
        wants_src, wants_bias = ctx.needs_input_grad[2], ctx.needs_input_grad[6]
        if rows is not None and not ctx.has_dst:
            rows = rows[: layouts.num_dst]
        near, far, bias_grad = Term(rows, own), Term(far_rows, others), None
        if grad is None:
            near = far = Term(None, None)
        elif ctx.maps_first:
            (near,), bias_grad = product_gradients(grad, [near], wants_bias)
            if wants_src or far_rows is not None:
                (far,), _ = product_gradients(_spread(layouts, grad), [far], False)
        else:
            (near, far), bias_grad = product_gradients(grad, [near, far], wants_bias)
        src_grad = far.x
        if wants_src and mean_grad is not None:
            src_grad = mean_grad if src_grad is None else src_grad + mean_grad
        if src_grad is not None and not ctx.maps_first:
            src_grad = _spread(layouts, src_grad)
        if near.x is not None and not ctx.has_dst:
            src_grad[: layouts.num_dst].add_(near.x)
        dst_grad = near.x if ctx.has_dst else None
        return None, None, src_grad, far.weight, dst_grad, near.weight, bias_grad
