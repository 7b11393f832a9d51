"""Checks the points that users pass."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise.errors import DGLError


def as_coordinates(
    x: Any, dims: Sequence[int], name: str, caller: str, *, check_values: bool = True
) -> Tensor:
    """Points with one of these numbers of dimensions, detached, in float32 or float64."""
    if not isinstance(x, Tensor) or x.dim() not in dims or x.is_complex():
        given = f"{x.dtype} of shape {tuple(x.shape)}" if isinstance(x, Tensor) else type(x)
        raise DGLError(
            f"{caller}: {name} must be a real tensor with {' or '.join(map(str, dims))} "
            f"dimensions, but is {given}."
        )
    points = x.detach() if x.requires_grad else x
    if x.dtype not in (torch.float32, torch.float64):
        points = points.float() if x.is_floating_point() else points.double()
    # On a GPU the check would wait for the device, in every layer of a model.
    is_suspect = check_values and points.is_cpu and not math.isfinite(points.sum())
    if is_suspect and not points.isfinite().all():
        raise DGLError(f"{caller}: {name} holds NaN or infinite coordinates.")
    return points.contiguous()
