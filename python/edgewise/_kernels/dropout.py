"""Torch's dropout on the CPU, to the last bit and with the same draws, but a vector at a time.

Torch asks its generator for one number after the other, which can be most of a training step.
"""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.backend import context, core, runs_natively
from edgewise.errors import DGLError

# With fewer, torch's takes no longer.
_LEAST_ELEMENTS = 1 << 14
_WORDS = 624
# How the state of torch's generator begins. `left` is 1 more than the words still to be drawn.
_STATE = np.dtype(
    [("seed", "u8"), ("left", "i4"), ("seeded", "i4"), ("next", "u8"), ("words", "u8", _WORDS)]
)


def dropout(x: Tensor, rate: object) -> Tensor | None:
    """What `F.dropout(x, rate)` gives in training, or None if that has to be called itself."""
    if not (
        private.is_plain(x)
        and x.is_cpu
        and x.layout == torch.strided
        and not x.is_nested
        and x.numel() >= _LEAST_ELEMENTS
        and x.is_contiguous()
        and runs_natively(x)
        and isinstance(rate, float)
        and 0 < rate < 1
        # A checkpoint must save the same tensors when it runs again.
        and not (private.in_forward_mode() or private.has_saved_tensor_hooks())
        and _is_torchs_way()
    ):
        return None
    mask = _draw(torch.default_generator, x.numel(), 1 - rate)
    if mask is None:
        return None
    return _Masked.apply(x, mask, x.new_ones(()).div_(1 - rate).item())


def _draw(generator: torch.Generator, count: int, chance: float) -> Tensor | None:
    """`count` bytes that are each 1 with the `chance`. None if another thread drew meanwhile."""
    before = generator.get_state()
    after, mask = before.clone(), before.new_empty(count)
    state = after.numpy()[: _STATE.itemsize].view(_STATE)[0]
    words = state["words"].astype(np.uint32)
    used = core.draw_mask(
        torch.from_numpy(words.view(np.uint8)), _WORDS + 1 - int(state["left"]), chance, mask
    )
    state["words"], state["left"], state["next"] = words, _WORDS + 1 - used, used
    if not generator.get_state().equal(before):
        return None
    generator.set_state(after)
    return mask


@functools.cache
def _is_torchs_way() -> bool:
    """Whether this torch keeps its state and draws its masks as we do. Torch 2.4 asks MKL."""
    ours, theirs = (torch.Generator().manual_seed(1) for _ in range(2))
    if ours.get_state().numel() < _STATE.itemsize:
        return False
    expected = torch.empty(1000, dtype=torch.float32, device="cpu").bernoulli_(
        0.3, generator=theirs
    )
    try:
        mask = _draw(ours, len(expected), 0.3)
    except (DGLError, RuntimeError):  # The state has another layout.
        return False
    is_same_mask = mask is not None and mask.bool().equal(expected.bool())
    return is_same_mask and ours.get_state().equal(theirs.get_state())


class _Masked(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Tensor, scale: float) -> Tensor:
        ctx.scale = scale
        ctx.save_for_backward(mask)
        out = x.new_empty(x.shape)
        core.apply_mask(context(out), x.contiguous().view(-1), mask, scale, out.view(-1))
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        (grad,), (mask,) = grads, ctx.saved_tensors
        if private.is_plain(grad) and not private.in_forward_mode():
            return _Masked.apply(grad, mask, ctx.scale), None, None
        return grad * (mask.view(grad.shape).to(grad.dtype) * ctx.scale), None, None
