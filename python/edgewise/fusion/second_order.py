"""Activations and layer norm whose second derivatives take few passes and keep no temporaries.

Training on forces differentiates a gradient. For that, torch spells their gradients out in
elementwise ops, and keeps each of their results for every edge.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise.fusion import rowwise
from edgewise.fusion.calls import Call

aten = torch.ops.aten
_Gradients = tuple[Tensor | None, ...]


def lean(call: Call) -> Tensor | None:
    """The result of a call of SiLU, sigmoid or layer norm over rows, with these derivatives."""
    x = call.args[0] if call.args else None
    if not isinstance(x, Tensor) or not _is_eager() or torch.is_autocast_enabled(x.device.type):
        return None
    if call.func is F.silu and not rowwise.has_effects(call):
        return silu(x)
    if call.name == "sigmoid" and len(call.args) == 1 and not call.kwargs:
        return _Sigmoid.apply(x)
    if call.func is F.layer_norm and _is_over_rows(call, x):
        options = call.argument(2, "weight"), call.argument(3, "bias")
        return layer_norm(x, *options, call.argument(4, "eps", default=1e-5))
    return None


def _is_over_rows(call: Call, x: Tensor) -> bool:
    shape = call.argument(1, "normalized_shape")
    is_row = isinstance(shape, (list, tuple)) and tuple(shape) == x.shape[1:]
    return is_row and x.ndim == 2 and x.is_contiguous()


def silu(x: Tensor) -> Tensor:
    """`F.silu(x)`"""
    return _Silu.apply(x)


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """`F.layer_norm` over the rows of the matrix `x`."""
    return _LayerNorm.apply(x, weight, bias, eps)


def _is_lean(*grads: Tensor | None) -> bool:
    """Whether these gradients are ordinary tensors, and nothing will be differentiated further."""
    return not torch.is_grad_enabled() and _is_eager(*grads)


def _is_eager(*grads: Tensor | None) -> bool:
    return private.is_plain(*grads) and not private.in_forward_mode()


class _Silu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x)
        ctx.remake = F.silu  # for `recipes`
        return F.silu(x)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Tensor | None:
        if (grad := grads[0]) is None:
            return None
        (x,) = ctx.saved_tensors
        if not _is_eager(grad):
            return grad * _slope(x)
        return (_SiluGradient.apply if torch.is_grad_enabled() else aten.silu_backward)(grad, x)


def _slope(x: Tensor) -> Tensor:
    gate = x.sigmoid()
    return gate * (1 + x * (1 - gate))


class _SiluGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, grad: Tensor, x: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(grad, x)
        ctx.remake = aten.silu_backward
        return aten.silu_backward(grad, x)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> _Gradients:
        if (outer := grads[0]) is None:
            return None, None
        grad, x = ctx.saved_tensors
        gate = x.sigmoid()
        # The second derivative is gate * (1 - gate) * (2 + x * (1 - 2 * gate)).
        if not _is_lean(outer):
            return outer * _slope(x), outer * grad * gate * (1 - gate) * (2 + x * (1 - 2 * gate))
        of_x = torch.addcmul(x, x, gate, value=-2).add_(2).mul_(grad).mul_(outer)
        aten.sigmoid_backward(of_x, gate, grad_input=of_x)
        return aten.silu_backward(outer, x, grad_input=gate), of_x


class _Sigmoid(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        gate = x.sigmoid()
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(gate)
        return gate

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Tensor | None:
        if (grad := grads[0]) is None:
            return None
        (gate,) = ctx.saved_tensors
        if not (torch.is_grad_enabled() and _is_eager(grad)):
            return aten.sigmoid_backward(grad, gate)
        return _SigmoidGradient.apply(grad, gate)


class _SigmoidGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, grad: Tensor, gate: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(grad, gate)
        ctx.remake = aten.sigmoid_backward
        return aten.sigmoid_backward(grad, gate)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> _Gradients:
        if (outer := grads[0]) is None:
            return None, None
        grad, gate = ctx.saved_tensors
        both = outer * grad
        of_gate = both.addcmul_(both, gate, value=-2) if _is_lean(outer) else both * (1 - 2 * gate)
        return aten.sigmoid_backward(outer, gate), of_gate


class _LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
    ) -> Tensor:
        result, mean, scale = torch.native_layer_norm(x, x.shape[1:], weight, bias, eps)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, mean, scale, weight, bias)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> _Gradients:
        if (grad := grads[0]) is None:
            return (None,) * 4
        in_use = iter(private.gradients_in_use(ctx))
        saved = ctx.saved_tensors
        needs = [each is not None and next(in_use) for each in (saved[0], *saved[3:])]
        is_first = torch.is_grad_enabled() and _is_eager(grad) and needs[0]
        gradients = _LayerNormGradient.apply if is_first else _norm_gradients
        return *gradients(needs, grad, *saved), None


def _norm_gradients(
    needs: Sequence[bool], grad: Tensor, x: Tensor, *rest: Tensor | None
) -> _Gradients:
    """Those of x, the weight and the bias. `rest` is the mean, scale, weight and bias."""
    return tuple(aten.native_layer_norm_backward(grad, x, x.shape[1:], *rest, list(needs)))


class _LayerNormGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, needs: Sequence[bool], *tensors: Any) -> _Gradients:
        ctx.needs = needs
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors)
        return _norm_gradients(needs, *tensors)

    @staticmethod
    def backward(ctx: Any, *outers: Tensor | None) -> _Gradients:
        tensors, outer = ctx.saved_tensors, outers[0]
        if outer is None or any(each is not None for each in outers[1:]) or not _is_lean(outer):
            return None, *_by_torch(ctx.needs, tensors, ctx.needs_input_grad[1:], outers)
        grad, x, mean, scale, weight, _ = tensors
        only_x = (True, False, False)
        inner = _norm_gradients(only_x, grad, x, mean, scale, weight, None)[0]
        of_grad = _norm_gradients(only_x, outer, x, mean, scale, None, None)[0]
        assert inner is not None and of_grad is not None
        normal = (x - mean).mul_(scale)
        work = torch.empty_like(normal)

        def along(left: Tensor, right: Tensor, weight: Tensor | None = None) -> Tensor:
            torch.mul(left, right, out=work)
            total = (work if weight is None else work.mul_(weight)).sum(1)
            return total.unsqueeze(1) * scale / -x.shape[1]

        factors = along(outer, normal), along(grad, normal, weight), along(outer, inner)
        of_x = inner.mul_(factors[0]).addcmul_(of_grad, factors[1]).addcmul_(normal, factors[2])
        if weight is None:
            return None, of_grad, of_x, None, None, None, None
        of_weight = torch.mul(of_grad, grad, out=work).sum(0)
        return None, of_grad.mul_(weight), of_x, None, None, of_weight, None


def _by_torch(
    needs: Sequence[bool], tensors: Sequence[Any], wanted: Sequence[bool], outers: _Gradients
) -> list[Tensor | None]:
    """The same from torch's own formula, which also covers the gradients of weight and bias."""
    makes_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        tensors = [each if each is None else each.view_as(each) for each in tensors]
        results = _norm_gradients(needs, *tensors)
        pairs = [
            (r, o)
            for r, o in zip(results, outers, strict=True)
            if r is not None and o is not None and r.requires_grad
        ]
    if not pairs:
        return [None] * len(tensors)
    inputs = [each for each, want in zip(tensors, wanted, strict=True) if want]
    outputs, grads = zip(*pairs, strict=True)
    found = iter(torch.autograd.grad(outputs, inputs, grads, None, makes_graph, allow_unused=True))
    return [next(found) if want else None for want in wanted]
