"""Features that stay in the host's memory, and that a GPU reads from there."""

import torch
from torch import Tensor

from edgewise._kernels.pinning import Pin, pin
from edgewise._kernels.sampling.gather import gather_rows
from edgewise.errors import DGLError
from edgewise.features.store import is_dense_on_host
from edgewise.structure.ids import as_ids, check_range


def pin_memory_inplace(tensor: Tensor) -> Pin | None:
    """Pin a tensor without copying it. It stays pinned for as long as the result is kept.

    Args:
        tensor: A dense tensor on the CPU. An empty one needs no pin, and gives None.

    Returns:
        An object that holds the pin, or None for an empty tensor.

    >>> features = torch.ones(100, 8)
    >>> pin = dgl.utils.pin_memory_inplace(features)  # doctest: +SKIP
    """
    if not is_dense_on_host(tensor):
        raise DGLError(
            "pin_memory_inplace: the tensor must be dense and on the CPU, "
            f"but is {tensor.layout} on {tensor.device}."
        )
    return pin(tensor, "pin_memory_inplace")


def gather_pinned_tensor_rows(tensor: Tensor, rows: Tensor) -> Tensor:
    """`tensor[rows]` on the GPU that holds `rows`, which reads them itself.

    Args:
        tensor: A pinned tensor. It must stay alive and unchanged until the GPU has read it.
        rows: The ids.

    Returns:
        A row for each id, on the GPU.

    >>> features = torch.ones(100, 8).pin_memory()  # doctest: +SKIP
    >>> dgl.utils.gather_pinned_tensor_rows(features, torch.arange(3).cuda())  # doctest: +SKIP
    """
    return gather_rows(tensor, _checked(tensor, rows, "gather_pinned_tensor_rows"))


def scatter_pinned_tensor_rows(dest: Tensor, rows: Tensor, source: Tensor) -> None:
    """`dest[rows] = source`, for rows on a GPU. It returns when they have been written.

    Args:
        dest: A pinned tensor.
        rows: Distinct ids.
        source: A row for each id.

    >>> features = torch.ones(100, 8).pin_memory()  # doctest: +SKIP
    >>> ids, rows = torch.arange(3).cuda(), torch.zeros(3, 8).cuda()  # doctest: +SKIP
    >>> dgl.utils.scatter_pinned_tensor_rows(features, ids, rows)  # doctest: +SKIP
    """
    caller = "scatter_pinned_tensor_rows"
    ids = _checked(dest, rows, caller)
    shape = (len(ids), *dest.shape[1:])
    if source.shape != shape or source.dtype != dest.dtype:
        raise DGLError(
            f"{caller}: source must be {dest.dtype} of shape {shape}, "
            f"but is {source.dtype} of shape {tuple(source.shape)}."
        )
    dest.detach().index_copy_(0, ids.cpu(), source.detach().cpu())


def _checked(table: Tensor, rows: Tensor, caller: str) -> Tensor:
    if table.numel() and not (is_dense_on_host(table) and table.is_pinned()):
        raise DGLError(f"{caller}: the tensor is not pinned. Call pin_memory_inplace on it first.")
    ids = as_ids(rows, torch.int64, None, "rows", caller)
    check_range(ids, len(table), "rows", caller)
    return ids
