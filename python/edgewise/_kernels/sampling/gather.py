"""Gathers rows to the device of their ids."""

import torch
from torch import Tensor

from edgewise._kernels.backend import FLOATS, context, core, has_kernels_for
from edgewise._kernels.devices import has_native_kernels
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.pinning import is_read_in_place
from edgewise._kernels.torch_private import is_plain, is_tracing

_MANY_ROWS = 1 << 13
_MANY_NUMBERS = 1 << 20
_MANY_ROWS_ON_GPU = 1 << 16
_NUMBERS = FLOATS | {torch.int32, torch.int64}


def gather_rows(source: Tensor, ids: Tensor) -> Tensor:
    """`source[ids]` on the device of `ids`, which have been checked.

    A GPU reads the rows of a pinned tensor itself, in stream order and without a copy on the host.
    The caller keeps such a tensor alive and unchanged until the stream has got that far.
    """
    if source.device == ids.device:
        if _is_large(source, ids):
            return gather_natively(source, ids)
        return source.index_select(0, ids)
    tracked = source.requires_grad and torch.is_grad_enabled()
    if (
        ids.is_cuda
        and is_plain(source, ids)
        and not tracked
        and source.is_contiguous()
        and not source.is_conj()
        and is_read_in_place(source, ids.device)
        and has_native_kernels(ids.device)
    ):
        return gather_natively(source, ids)
    return source.index_select(0, ids.to(source.device)).to(ids.device)


def _is_large(source: Tensor, ids: Tensor) -> bool:
    """On the CPU, torch gathers without fetching ahead, into small pages, and single numbers on one
    thread. On a GPU it starts a block of threads for each row, however short."""
    if is_tracing():
        return False
    count = ids.shape[0]
    if source.is_cpu:
        is_many = count >= _MANY_ROWS or count * source.numel() > _MANY_NUMBERS * source.shape[0]
    else:
        is_many = count >= _MANY_ROWS_ON_GPU
    return (
        is_many
        and is_plain(source, ids)
        and source.dtype in _NUMBERS
        and has_kernels_for(source)
        and source.layout == torch.strided
        and source.is_contiguous()
        and not (source.is_neg() or wants_derivative(source))
    )


def gather_natively(source: Tensor, ids: Tensor) -> Tensor:
    """The kernel itself, for a contiguous `source` that the device of `ids` can read."""
    out = source.new_empty(ids.shape[0], *source.shape[1:], device=ids.device)
    if out.numel():
        core.gather_rows(context(ids), _raw(source), source.shape[0], ids.contiguous(), _raw(out))
    return out


def _raw(tensor: Tensor) -> Tensor:
    """The memory of a contiguous tensor, in a type that the extension takes."""
    if tensor.dtype in _NUMBERS and tensor.ndim <= 2:
        return tensor
    # A tensor of one element counts as contiguous whatever its stride.
    return tensor.detach().as_strided((tensor.numel(),), (1,)).view(torch.uint8)
