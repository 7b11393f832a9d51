"""A sum over neighbours with degree normalisation, edge weights and a bias in the same pass."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.backend import REDUCERS, accumulator, context, core, dense
from edgewise._kernels.layouts import GROUPED_BY, Layouts
from edgewise._kernels.locality import gathering
from edgewise._kernels.messages import native_message, sddmm, spmm
from edgewise._kernels.op import Op, Saved
from edgewise._kernels.unsorted import skips_sort, sum_unsorted

_OTHER_END = {"u": "v", "v": "u"}


class _Aggregate(Op):
    """out[i] = addend + d(i) ** near_power * sum of weight * d(j) ** far_power * features[j].

    Nodes i are those of `onto`, j are their neighbours, and d is the degree or 1. `features` is a
    matrix, `weight` a column, and `addend` has one row or one for each i.
    """

    name = "aggregate"

    def allocate(self, layouts: Layouts, features: Tensor, *args: Any) -> Tensor:
        return features.new_empty(layouts.count(args[-1]), features.shape[1])

    def native(
        self,
        layouts: Layouts,
        features: Tensor,
        weight: Tensor | None,
        addend: Tensor | None,
        near_power: float,
        far_power: float,
        onto: str,
    ) -> Tensor:
        out = self.allocate(layouts, features, onto)
        far = _OTHER_END[onto]
        factor, target = weight, "e"
        if far_power == -1 and out.dtype == torch.float16:
            # One over a hub's degree is too small for float16, but its square root is not.
            features, far_power = scale_by_degree(layouts, features, far, -0.5), -0.5
        if far_power:
            factor = layouts.degree_power(far, far_power, out.dtype)
            if weight is None:
                target = far
            else:
                factor = sddmm.native(layouts, weight, factor, "mul", "e", far)
        message = native_message(features, factor, "copy" if factor is None else "mul", far, target)
        reducer = REDUCERS["mean" if near_power == -1 else "sum"]
        addend = dense(addend)
        if skips_sort(layouts, onto, out):
            outputs = out, _scale(layouts, onto, near_power, out.dtype), addend
            if sum_unsorted(layouts, message, reducer, onto, outputs):
                return out
        adjacency = gathering(layouts, GROUPED_BY[onto], features, weight is not None)
        scale = _scale(layouts, onto, near_power, out.dtype)
        core.spmm(context(out), adjacency, message, reducer, out, (scale, addend, None, None))
        return out

    def composite(
        self,
        layouts: Layouts,
        features: Tensor,
        weight: Tensor | None,
        addend: Tensor | None,
        near_power: float,
        far_power: float,
        onto: str,
    ) -> Tensor:
        far = _OTHER_END[onto]
        dtype = accumulator(features.dtype)
        scaled = scale_by_degree(layouts, features.to(dtype), far, far_power)
        factor, combine = (None, "copy") if weight is None else (weight.to(dtype), "mul")
        total = spmm(layouts, scaled, factor, combine, far, "e", "sum", onto)
        total = scale_by_degree(layouts, total, onto, near_power)
        return (total if addend is None else total + addend).to(features.dtype)

    def save(
        self,
        ctx: Saved,
        output: Tensor,
        features: Tensor,
        weight: Tensor | None,
        addend: Tensor | None,
        *options: object,
    ) -> None:
        ctx.options, ctx.addend_shape = options, None if addend is None else addend.shape
        # As in GIN, where the backward sum can add the addend's gradient in passing.
        ctx.adds_features = addend is features and features.shape == output.shape
        ctx.save_for_backward(features if ctx.needs[1] else None, weight if ctx.needs[0] else None)

    def vjp(self, ctx: Saved, grad: Tensor) -> Sequence[Tensor | None]:
        near_power, far_power, onto = ctx.options
        layouts, far = ctx.layouts, _OTHER_END[onto]
        features, weight = ctx.saved_tensors
        grads: list[Tensor | None] = [None, None, None]
        if ctx.needs[0]:
            own = grad if ctx.adds_features else None
            grads[0] = self(layouts, grad, weight, own, far_power, near_power, far)
        if ctx.needs[1]:
            products = sddmm(layouts, features, grad, "dot", far, onto)
            for side, power in ((onto, near_power), (far, far_power)):
                if power:
                    scale = layouts.degree_power(side, power, accumulator(grad.dtype))
                    products = sddmm(layouts, products.to(scale.dtype), scale, "mul", "e", side)
            grads[1] = products.to(grad.dtype)
        if ctx.needs[2] and not ctx.adds_features:
            grads[2] = grad.sum_to_size(ctx.addend_shape)
        return grads


aggregate = _Aggregate()


def _scale(layouts: Layouts, side: str, power: float, dtype: torch.dtype) -> Tensor | None:
    """What the kernel multiplies each sum by. A mean needs nothing, since it counts as it goes."""
    return None if power in (0, -1) else layouts.degree_power(side, power, dtype)


def scale_by_degree(layouts: Layouts, features: Tensor, side: str, power: float) -> Tensor:
    """features * max(degree, 1) ** power."""
    if not power:
        return features
    scale = layouts.degree_power(side, power, accumulator(features.dtype))
    return (features * scale.view(-1, *[1] * (features.ndim - 1))).to(features.dtype)
