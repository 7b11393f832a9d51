"""Turns what users pass as ids and counts into checked tensors and integers."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.refusals import check_traceable
from edgewise._kernels.sizes import differ, is_certain, size_from
from edgewise._kernels.torch_private import is_dynamo_tracing, is_jit_tracing, is_tracing
from edgewise._kernels.validate import check_range as check_range
from edgewise._kernels.validate import id_bound as id_bound
from edgewise.errors import DGLError

IdArray = Tensor | np.ndarray | Sequence[int]
"""Several ids, as users give them."""
Ids = int | IdArray
"""One id or several."""

ID_LIMITS = {torch.int32: 2**31 - 1, torch.int64: 2**63 - 1}


def check_idtype(idtype: object, caller: str) -> None:
    """Refuse anything but torch.int32 and torch.int64."""
    if idtype not in (torch.int32, torch.int64):
        raise DGLError(f"{caller}: idtype must be torch.int32 or torch.int64, not {idtype!r}.")


def check_fits(count: int, idtype: torch.dtype, what: str, caller: str) -> None:
    """Refuse a number of nodes or edges that ids of this type cannot count."""
    if type(count) is int and not is_dynamo_tracing() and count > ID_LIMITS[idtype]:
        advice = " Use idtype=torch.int64." if idtype == torch.int32 else ""
        raise DGLError(f"{caller}: {count} {what} overflow {idtype}.{advice}")


def as_count(value: Any, name: str, caller: str) -> int:
    """Return a non-negative integer, given as a Python, numpy or tensor scalar."""
    is_traced = is_dynamo_tracing() or (type(value) is not int and is_tracing())
    if is_traced:
        check_traceable()
    if not isinstance(value, (int, torch.SymInt)):
        if is_traced and isinstance(value, Tensor) and value.dtype in ID_LIMITS:
            return size_from(value)
        try:
            value = operator.index(value)
        except TypeError:
            raise DGLError(f"{caller}: {name} must be an integer, not {value!r}.") from None
    if not is_traced and value < 0:
        raise DGLError(f"{caller}: {name} must not be negative, but is {value}.")
    if not is_traced and value > ID_LIMITS[torch.int64]:
        raise DGLError(f"{caller}: {name} is {value}, which overflows int64.")
    return value


def as_ids(
    data: Ids, idtype: torch.dtype, device: torch.device | None, name: str, caller: str
) -> Tensor:
    """Return a number, sequence, array or tensor as a contiguous vector of `idtype`.

    A tensor that is already such a vector is shared. No value changes on the way.
    """
    ids = data if isinstance(data, Tensor) else _to_tensor(data, name, caller)
    if ids.dim() != 1:
        if ids.dim() > 1 and ids.numel() > 0:
            raise DGLError(
                f"{caller}: {name} must have one dimension, but has shape {tuple(ids.shape)}."
            )
        ids = ids.reshape(-1)
    if ids.dtype != idtype:
        if not is_tracing() and ids.numel():
            _check_convertible(ids, idtype, name, caller)
        ids = ids.to(idtype)
    if device is not None and ids.device != device:
        ids = ids.to(device)
    return ids.contiguous()


def are_ids(values: Sequence[object]) -> bool:
    """Whether all `values` are tensors of an id type."""
    return all(isinstance(each, Tensor) and each.dtype in ID_LIMITS for each in values)


def are_shape_specifications(values: Sequence[object]) -> bool:
    """Whether all `values` could describe a tensor in the `dynamic_shapes` of `torch.export`."""
    return all(each is None or isinstance(each, (dict, tuple, list)) for each in values)


def pair_up(u: Tensor, v: Tensor, caller: str) -> tuple[Tensor, Tensor]:
    """Return two id vectors of one length, repeating one that holds a single id."""
    if is_jit_tracing():
        u, v = torch.broadcast_tensors(u, v)
        return u.contiguous(), v.contiguous()
    if is_certain(u.shape[0] == v.shape[0]):
        return u, v
    if is_certain(u.shape[0] == 1):
        return u.repeat(v.shape[0]), v
    if is_certain(v.shape[0] == 1):
        return u, v.repeat(u.shape[0])
    if not differ(u.shape[0], v.shape[0]):
        return u, v
    raise DGLError(
        f"{caller}: u has length {u.shape[0]} and v has length {v.shape[0]}. "
        "They must match, or one of them must be a single id."
    )


def _to_tensor(data: Ids, name: str, caller: str) -> Tensor:
    if is_tracing():
        return torch.tensor(data)
    try:
        if isinstance(data, (list, tuple)) and data and isinstance(data[0], Tensor):
            return torch.tensor(data)  # numpy could not read those on a GPU
        array = np.array(data)
    except ValueError as error:
        raise DGLError(f"{caller}: {name} must be a flat sequence of integer ids.") from error
    if array.dtype.kind == "O" and array.size and all(type(x) is int for x in array.flat):
        too_wide = not all(-(2**63) <= x < 2**63 for x in array.flat)
        array = array if too_wide else array.astype(np.int64)
    else:
        too_wide = array.dtype.kind == "u" and array.size > 0 and array.max() >= 2**63
    if too_wide:
        raise DGLError(f"{caller}: {name} holds an id that overflows int64.")
    if array.dtype.kind in "iu" or array.size == 0:
        return torch.from_numpy(array.astype(np.int64, copy=False))
    if array.dtype.kind in "fb":
        return torch.from_numpy(array.astype(np.float64) if array.dtype.kind == "f" else array)
    raise DGLError(f"{caller}: {name} must hold integer ids, but is {data!r:.60}.")


def _check_convertible(ids: Tensor, idtype: torch.dtype, name: str, caller: str) -> None:
    if ids.dtype == torch.bool or ids.is_complex():
        raise DGLError(
            f"{caller}: {name} must hold integer ids, not {ids.dtype}. "
            "Turn a mask into ids with mask.nonzero().squeeze(1)."
        )
    if ids.is_floating_point():
        if bool((ids.frac() != 0).any()):  # true for NaN and infinity too
            raise DGLError(f"{caller}: {name} must hold integer ids, but has fractional floats.")
    elif ids.dtype != torch.int64:
        return
    for extreme in map(int, torch.aminmax(ids)):
        if abs(extreme) > ID_LIMITS[idtype]:
            raise DGLError(f"{caller}: {name} holds {extreme}, which overflows {idtype}.")
