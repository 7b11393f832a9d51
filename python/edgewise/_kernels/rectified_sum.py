"""GINE's sum of relu(source + edge) as one node of autograd.

Each pass makes one tensor with a row for each edge, and works on it in place. As separate ops they
would make two, and fresh memory of that size takes longer to fault in than to fill.
"""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.backend import runs_natively
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.messages import sddmm, spmm
from edgewise._kernels.torch_private import in_forward_mode, is_plain


def rectified_sum(layouts: Layouts, src: Tensor, own: Tensor) -> Tensor | None:
    """For each destination, the sum of `relu(src[u] + own[e])`.

    None unless both are plain floats of one type, on the device of `layouts` and with its numbers
    of rows, and nothing broadcasts.
    """
    if not (
        layouts.is_plain(src, own)
        and isinstance(own, Tensor)
        and (src.dtype, src.device, src.layout) == (own.dtype, layouts.device, own.layout)
        and own.device == layouts.device
        and src.ndim > 1
        and src.shape[0] == layouts.num_src
        and own.shape == (layouts.num_edges, *src.shape[1:])
        and runs_natively(src)
        and not in_forward_mode()
    ):
        return None
    return _RectifiedSum.apply(layouts, src, own)


class _RectifiedSum(torch.autograd.Function):
    """The messages serve backward as a mask alone, so no derivative passes through them."""

    @staticmethod
    def forward(ctx: Any, layouts: Layouts, src: Tensor, own: Tensor) -> Tensor:
        messages = sddmm(layouts, src, own, "add", "u", "e").relu_()
        ctx.layouts = layouts
        ctx.save_for_backward(messages)
        return spmm(layouts, messages, None, "copy", "e", "e", "sum", "v")

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (messages,), layouts = grads, ctx.saved_tensors, ctx.layouts
        by_edge = sddmm(layouts, grad, None, "copy", "v", "v")
        if is_plain(by_edge) and not (torch.is_grad_enabled() or in_forward_mode()):
            torch.ops.aten.threshold_backward(by_edge, messages, 0, grad_input=by_edge)
        else:
            by_edge = torch.ops.aten.threshold_backward(by_edge, messages, 0)
        wants_src = ctx.needs_input_grad[1]
        by_src = spmm(layouts, by_edge, None, "copy", "e", "e", "sum", "u") if wants_src else None
        return None, by_src, by_edge
