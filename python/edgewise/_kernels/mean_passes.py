"""The two passes of `mean_layer`: each as one call of the core, or op by op.

Their `maps` are the destinations' own, and then one for each way. A gradient is wanted if the other
operand of its map is given. The maps of a backward pass hold the means where those came first.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels.aggregate import aggregate
from edgewise._kernels.backend import context, core, dense
from edgewise._kernels.layouts import GROUPED_BY, Layouts
from edgewise._kernels.linear import Term, product_gradients, sum_of_products
from edgewise._kernels.unsorted import skips_sort

Means = Sequence[Tensor | None]
_NOTHING = Term(None, None)


class Plan(NamedTuple):
    """What both passes know besides the tensors."""

    ways: list[tuple[Layouts, bool]]  # the edges, and whether the map comes before the mean
    num_dst: int
    dst_shape: tuple[int, ...]  # of the tensor whose first rows are the destinations'
    shared: int | None  # a way whose sources are that tensor, and whose gradient stands for both
    is_one_call: bool


def in_one_call(plan: Plan, maps: Sequence[Term], bias: Tensor | None) -> tuple[Tensor, Means]:
    """The result, and the mean of each way that takes it first."""
    dst, own = maps[0]
    out, terms, means = dst.new_empty(plan.num_dst, own.shape[0]), [], []
    for (layouts, maps_first), (src, weight) in zip(plan.ways, maps[1:], strict=True):
        mean = None if maps_first else dst.new_empty(plan.num_dst, src.shape[1])
        edges = _edges(layouts, "v", out if mean is None else mean)
        terms.append((edges, src.contiguous(), weight.contiguous(), mean))
        means.append(mean)
    core.mean_layer(context(out), (dst.contiguous(), own.contiguous(), dense(bias)), terms, out)
    return out, means


def in_steps(plan: Plan, maps: Sequence[Term], bias: Tensor | None) -> tuple[Tensor, Means]:
    """The same as `in_one_call`."""
    ways = [(*way, term) for way, term in zip(plan.ways, maps[1:], strict=True)]
    means = [None if first else _mean(layouts, term.x, None) for layouts, first, term in ways]
    last = [Term(x, term.weight) for x, term in zip(means, maps[1:], strict=True) if x is not None]
    out = sum_of_products([Term(maps[0].x[: plan.num_dst], maps[0].weight), *last], bias)
    for layouts, maps_first, term in ways:
        if maps_first:
            out = _mean(layouts, sum_of_products([term], None), out)
    return out, means


def gradients_in_one_call(
    plan: Plan, maps: Sequence[Term], wants_bias: bool, grad: Tensor
) -> list[Tensor | None]:
    """Those of the bias, and of the rows and the weight of each map."""
    new, out_size, terms = grad.new_empty, grad.shape[1], []
    found: list[Tensor | None] = []
    for (layouts, maps_first), (rows, weight) in zip(plan.ways, maps[1:], strict=True):
        src_grad = None if weight is None else new(layouts.num_src, weight.shape[1])
        weight_grad = None if rows is None else new(out_size, rows.shape[1])
        is_spread = weight is not None or (maps_first and rows is not None)
        edges = _edges(layouts, "u", grad) if is_spread else layouts.stored_natively(layouts.origin)
        terms.append((edges, (dense(rows), dense(weight), src_grad, weight_grad), maps_first))
        found += src_grad, weight_grad
    dst, own = maps[0]
    dst_grad = None if own is None or plan.shared is not None else new(plan.dst_shape)
    own_grad = None if dst is None else new(out_size, dst.shape[1])
    bias_grad = new(out_size) if wants_bias else None
    rows_grad = dst_grad if plan.shared is None else found[2 * plan.shared]
    near = dense(dst), dense(own), rows_grad, own_grad
    core.mean_layer_gradients(context(grad), grad.contiguous(), (near, bias_grad), terms)
    return [bias_grad, dst_grad, own_grad, *found]


def gradients_in_steps(
    plan: Plan, maps: Sequence[Term], wants_bias: bool, grad: Tensor | None, mean_grads: Means
) -> list[Tensor | None]:
    """The same as `gradients_in_one_call`, but they can be differentiated again."""
    (dst, own), *others = maps
    found, bias_grad = [_NOTHING] * len(maps), None
    if grad is not None:
        near = Term(None if dst is None else dst[: plan.num_dst], own)
        last = [_NOTHING if first else others[i] for i, (_, first) in enumerate(plan.ways)]
        found, bias_grad = product_gradients(grad, [near, *last], wants_bias)
    dst_grad, own_grad = found[0]
    results: list[Tensor | None] = []
    for i, (layouts, maps_first) in enumerate(plan.ways):
        (src_grad, weight_grad), (rows, weight) = found[1 + i], others[i]
        if maps_first and grad is not None and (rows is not None or weight is not None):
            sent_grad = _spread(layouts, grad)
            ((src_grad, weight_grad),), _ = product_gradients(sent_grad, [others[i]], False)
        if weight is not None and mean_grads[i] is not None:
            src_grad = mean_grads[i] if src_grad is None else src_grad + mean_grads[i]
        if src_grad is not None and not maps_first:
            src_grad = _spread(layouts, src_grad)
        if i == plan.shared and dst_grad is not None:
            src_grad[: plan.num_dst].add_(dst_grad)
            dst_grad = None
        results += src_grad, weight_grad
    if dst_grad is not None and plan.num_dst < plan.dst_shape[0]:
        dst_grad = F.pad(dst_grad, (0, 0, 0, plan.dst_shape[0] - plan.num_dst))
    return [bias_grad, dst_grad, own_grad, *results]


def _edges(layouts: Layouts, onto: str, out: Tensor) -> tuple[Any, ...]:
    """The format from which the core is to make the sums `out`."""
    if skips_sort(layouts, onto, out):
        return layouts.stored_natively(layouts.origin)
    return layouts.native(GROUPED_BY[onto])


def _mean(layouts: Layouts, rows: Tensor, addend: Tensor | None) -> Tensor:
    return aggregate(layouts, rows, None, addend, -1.0, 0.0, "v")


def _spread(layouts: Layouts, grad: Tensor) -> Tensor:
    """The transpose of the mean."""
    return aggregate(layouts, grad, None, None, 0.0, -1.0, "u")
