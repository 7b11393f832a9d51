"""Lengths and indices that ops take from users."""

from typing import Any

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.ops.arguments import EXACT, type_name


def integer_vector(values: Any, what: str, caller: str) -> Tensor:
    """`values` as a one-dimensional int64 tensor."""
    try:
        tensor = torch.as_tensor(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DGLError(f"{caller}: {what} must be a list or tensor of integers: {error}") from None
    if tensor.ndim != 1:
        raise DGLError(
            f"{caller}: {what} must have one dimension, but has shape {tuple(tensor.shape)}."
        )
    if tensor.shape[0] and (tensor.dtype not in EXACT or tensor.dtype == torch.bool):
        raise DGLError(f"{caller}: {what} must hold integers, but is {type_name(tensor.dtype)}.")
    return tensor.long()
