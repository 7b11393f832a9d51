"""GraphSAGE's step as one node of autograd: a map of each node, plus maps of its neighbours' means.

On the small blocks of a minibatch, the nodes that this spares cost as much as the arithmetic.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise._kernels import mean_passes as passes
from edgewise._kernels import tracing
from edgewise._kernels.backend import WIDE_FLOATS, core, runs_natively
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import Term, needed_term
from edgewise._kernels.plan import maps_before_sum
from edgewise._kernels.torch_private import Function, in_forward_mode, is_plain

# With more, the plans that the single ops keep, such as degrees and an order of rows, save more.
_MOST_EDGES_IN_ONE_CALL = 1 << 17


class MeanTerm(NamedTuple):
    """`mean(src) @ others.T + dst @ own.T + bias`, over the edges of one relation."""

    layouts: Layouts
    src: Tensor
    others: Tensor
    own: Tensor
    bias: Tensor | None


def fits_mean_layer(terms: Sequence[MeanTerm], dst: Any) -> bool:
    """Whether the operands are plain CPU floats that belong together."""
    # A result that was followed to a dropout is plain again once it has been asked for its device.
    if not (isinstance(dst, Tensor) and dst.is_cpu and is_plain(dst) and dst.ndim == 2):
        return False
    dtype, (rows, width), out_size = dst.dtype, dst.shape, terms[0].own.shape[:1]
    for layouts, src, others, own, bias in terms:
        if not (
            isinstance(src, Tensor)
            and (src.is_cpu and others.is_cpu and own.is_cpu and layouts.device.type == "cpu")
            and layouts.is_plain(src, others, own, bias)
            and src.dtype == others.dtype == own.dtype == dtype
            and src.ndim == 2
            and (src.shape[0], others.shape) == (layouts.num_src, (*out_size, src.shape[1]))
            and own.shape == (*out_size, width)
            and (bias is None or (bias.is_cpu and bias.dtype == dtype and bias.shape == out_size))
        ):
            return False
    is_usual = not (in_forward_mode() or torch.is_autocast_enabled("cpu"))
    return is_usual and rows >= terms[0].layouts.num_dst and dtype in WIDE_FLOATS


def mean_layer(terms: Sequence[MeanTerm], dst: Tensor) -> Tensor:
    """The sum of `terms` that fit. The destinations' features are the first rows of `dst`."""
    own, bias = terms[0].own, terms[0].bias
    if len(terms) > 1:
        own = functools.reduce(torch.add, [term.own for term in terms])
        biases = [term.bias for term in terms if term.bias is not None]
        bias = functools.reduce(torch.add, biases) if biases else None
    learns, num_dst = torch.is_grad_enabled(), terms[0].layouts.num_dst
    out_size, own_size = own.shape
    is_one_call = runs_natively(dst) and core.suits_mean_layer(num_dst, own_size, out_size)
    ways, operands, shared = [], [dst, own], None
    for i, (layouts, src, others, _, _) in enumerate(terms):
        sizes = others.shape[1], out_size
        wanted = learns and src.requires_grad, learns and others.requires_grad
        maps_first = maps_before_sum(layouts, *sizes, *wanted)
        is_one_call &= core.suits_mean_layer(layouts.num_src if maps_first else num_dst, *sizes)
        is_one_call &= layouts.num_edges <= _MOST_EDGES_IN_ONE_CALL
        ways.append((layouts, maps_first))
        operands += src, others
        shared = i if src is dst else shared
    plan = passes.Plan(ways, num_dst, dst.shape, shared, is_one_call and not tracing.active)
    return _MeanLayer.apply(plan, bias, *operands)[0]


class _MeanLayer(Function):
    """Takes the rows and the weight of each map: the destinations' own, then those of each way.

    The means are further results, so that a second derivative can pass through them.
    """

    @staticmethod
    def forward(ctx: Any, plan: passes.Plan, bias: Any, *operands: Tensor) -> tuple[Any, ...]:
        maps = list(map(Term, operands[::2], operands[1::2]))
        out, means = (passes.in_one_call if plan.is_one_call else passes.in_steps)(plan, maps, bias)
        needs = ctx.needs_input_grad[2:]
        saved: list[Tensor | None] = []
        for i, ((rows, weight), mean) in enumerate(zip(maps, (None, *means), strict=True)):
            saved += needed_term(
                (rows if mean is None else mean, weight), *needs[2 * i : 2 * i + 2]
            )
        ctx.plan = plan
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        return out, *means

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        (grad, *mean_grads), plan, saved = grads, ctx.plan, ctx.saved_tensors
        maps, wants_bias = list(map(Term, saved[::2], saved[1::2])), ctx.needs_input_grad[1]
        is_first_order = grad is not None and all(each is None for each in mean_grads)
        is_watched = torch.is_grad_enabled() or in_forward_mode() or tracing.active
        if plan.is_one_call and is_first_order and not is_watched and is_plain(grad, *saved):
            return None, *passes.gradients_in_one_call(plan, maps, wants_bias, grad)
        return None, *passes.gradients_in_steps(plan, maps, wants_bias, grad, mean_grads)
