"""A layer's dropout. Torch's draws one number at a time on the CPU, which can be most of a step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from edgewise._kernels import torch_private as private
from edgewise._kernels.backend import FLOATS, context, core
from edgewise.fusion.stand_in import stored

# With fewer, torch's takes no longer.
_LEAST_ELEMENTS = 1 << 14
_TORCHS = nn.functional.dropout


def dropped(module: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`module(x)`. An `nn.Dropout` may get another mask, which also follows torch's seed."""
    is_active = type(module) is nn.Dropout and module.training and module.p
    if not (is_active and _is_large(x)):
        return module(x)
    # The module is still called. So its hooks run, and a checkpoint gets one mask with or without.
    with _OwnMasks():
        return module(x)


def _is_large(x: object) -> bool:
    if private.is_tracing() or private.is_transformed() or not isinstance(x, Tensor):
        return False
    is_dense = x.layout == torch.strided and not x.is_nested
    return x.is_cpu and is_dense and x.dtype in FLOATS and x.numel() >= _LEAST_ELEMENTS


class _OwnMasks(TorchFunctionMode):
    """Takes over the calls of `dropout` that the kernel can serve."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        _types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        options = kwargs or {}
        is_copy = func is _TORCHS and options["training"] and not options["inplace"]
        if is_copy and 0 < options["p"] < 1 and _is_large(args[0]):
            x = stored(args[0], "dropout")
            if _has_memory(x):
                seed = int(torch.randint(2**62, (), device="cpu"))
                return _Dropout.apply(x, float(options["p"]), seed)
        return func(*args, **options)


def _has_memory(x: Tensor) -> bool:
    """The answer ignores torch's modes, since a checkpoint may run again under others."""
    with private.outside_transforms():
        return private.is_plain(x)


def _masked(x: Tensor, rate: float, seed: int) -> Tensor:
    out = x.new_empty(x.shape)
    core.dropout(context(out), x.contiguous().view(-1), rate, seed, out.view(-1))
    return out


class _Dropout(torch.autograd.Function):
    """It keeps the seed in place of the mask."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, seed: int) -> Tensor:
        ctx.mask = rate, seed
        return _masked(x, rate, seed)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        (grad,) = grads
        if private.is_plain(grad) and not private.in_forward_mode():
            return _Dropout.apply(grad, *ctx.mask), None, None
        with private.outside_transforms():
            factors = _masked(torch.ones(grad.shape, dtype=grad.dtype, device="cpu"), *ctx.mask)
        return grad * factors, None, None
