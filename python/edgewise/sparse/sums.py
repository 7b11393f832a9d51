"""The types in which the values of a matrix are added up, so that no sum wraps or stalls."""

import torch
from torch import Tensor

from edgewise._kernels.backend import accumulator
from edgewise._kernels.plain import add_rows
from edgewise._kernels.torch_private import is_tracing

_NARROW_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32)


def summing_type(dtype: torch.dtype) -> torch.dtype:
    """The type of a sum of values of `dtype`. As in torch.sum, integers and booleans give int64."""
    return dtype if dtype.is_floating_point or dtype.is_complex else torch.int64


def widened(val: Tensor) -> Tensor:
    """`val` as int64, if it holds narrower integers."""
    return val.long() if val.dtype in _NARROW_INTEGERS else val


def narrowed(total: Tensor, dtype: torch.dtype) -> Tensor:
    """`total` back in `dtype`, unless that is a type of integers that may be too narrow for it."""
    result = total.to(dtype)
    # A traced program has one type for all requests.
    is_wide = dtype in _NARROW_INTEGERS and (is_tracing() or not result.long().equal(total))
    return total if is_wide else result


def add_up(val: Tensor, places: Tensor, count: int) -> Tensor:
    """`count` rows, each the sum of the rows of `val` whose `places` name it.

    The type stays, or becomes int64 if it must. Booleans add as in torch: one True is enough.
    """
    wide = val.to(accumulator(val.dtype)) if val.is_floating_point() else widened(val)
    if is_tracing():
        return narrowed(add_rows(wide, places, count), val.dtype)
    return narrowed(wide.new_zeros(count, *val.shape[1:]).index_add_(0, places, wide), val.dtype)
