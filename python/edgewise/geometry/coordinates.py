"""Checks the points that users pass."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.torch_private import in_forward_mode, is_plain
from edgewise.errors import DGLError

# Outside this range, squared distances would vanish or overflow in float32.
_FLOAT32_SCALES = 1e-10, 1e15


def as_coordinates(
    x: object, dims: Sequence[int], name: str, caller: str, *, check_values: bool = True
) -> Tensor:
    """Points with one of these numbers of dimensions, detached, in float32 or float64."""
    if not isinstance(x, Tensor) or x.dim() not in dims or x.is_complex():
        given = f"{x.dtype} of shape {tuple(x.shape)}" if isinstance(x, Tensor) else type(x)
        raise DGLError(
            f"{caller}: {name} must be a real tensor with {' or '.join(map(str, dims))} "
            f"dimensions, but is {given}."
        )
    is_real = is_plain(x)
    points = x if is_real and not (x.requires_grad or in_forward_mode()) else x.detach()
    if x.dtype not in (torch.float32, torch.float64):
        points = points.float() if x.is_floating_point() else points.double()
    # On a GPU the check would wait for the device, in every layer of a model.
    if check_values and is_real and points.is_cpu and points.numel():
        largest = float(points.abs().amax())
        if not math.isfinite(largest):
            raise DGLError(f"{caller}: {name} holds NaN or infinite coordinates.")
        if not _FLOAT32_SCALES[0] < largest < _FLOAT32_SCALES[1]:
            points = points.double()
    return points.contiguous()
