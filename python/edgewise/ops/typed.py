"""Products of rows with one of several matrices, without a copy of a matrix for each row."""

import torch
from torch import Tensor

from edgewise._kernels.sizes import differ
from edgewise._kernels.structure_ops import from_ends
from edgewise._kernels.typed_products import typed_mm
from edgewise.errors import DGLError
from edgewise.ops.arguments import check_tensor, common_type
from edgewise.ops.segment import segments_of
from edgewise.structure.ids import Ids, as_ids, check_range


def segment_mm(a: Tensor, b: Tensor, seglen_a: Ids) -> Tensor:
    """Multiply each run of consecutive rows by a matrix of its own.

    Args:
        a: The rows, as (rows, in_size).
        b: A matrix for each run, as (runs, in_size, out_size).
        seglen_a: The length of each run.

    Returns:
        The products, as (rows, out_size).

    >>> dgl.ops.segment_mm(torch.ones(5, 3), torch.ones(2, 3, 4), [2, 3]).shape
    torch.Size([5, 4])
    """
    a, b = _factors(a, b, "segment_mm")
    runs = segments_of(seglen_a, a, "segment_mm")
    if runs.num_dst != b.shape[0]:
        raise DGLError(f"segment_mm: there are {runs.num_dst} lengths but {b.shape[0]} matrices.")
    return typed_mm(runs, a, b)


def gather_mm(a: Tensor, b: Tensor, *, idx_b: Ids) -> Tensor:
    """Multiply each row by the matrix that an id picks for it.

    Args:
        a: The rows, as (rows, in_size).
        b: The matrices, as (count, in_size, out_size).
        idx_b: The matrix of each row.

    Returns:
        The products, as (rows, out_size).

    >>> dgl.ops.gather_mm(torch.ones(3, 3), torch.ones(2, 3, 4), idx_b=[1, 0, 1]).shape
    torch.Size([3, 4])
    """
    a, b = _factors(a, b, "gather_mm")
    types = as_ids(idx_b, torch.int64, a.device, "idx_b", "gather_mm")
    count = a.shape[0]
    if differ(types.shape[0], count):
        raise DGLError(f"gather_mm: a has {count} rows but idx_b has length {types.shape[0]}.")
    check_range(types, b.shape[0], "idx_b", "gather_mm")
    rows = torch.arange(count, device=a.device)
    return typed_mm(from_ends(rows, types, count, b.shape[0]), a, b)


def _factors(a: Tensor, b: Tensor, caller: str) -> tuple[Tensor, Tensor]:
    check_tensor(a, "a", caller)
    check_tensor(b, "b", caller)
    if a.ndim != 2 or b.ndim != 3 or a.shape[1] != b.shape[1]:
        raise DGLError(
            f"{caller}: a and b must have the shapes (N, D1) and (R, D1, D2), "
            f"but have {tuple(a.shape)} and {tuple(b.shape)}."
        )
    if a.device != b.device:
        raise DGLError(f"{caller}: a is on {a.device} but b is on {b.device}.")
    dtype = common_type((a, b), ("a", "b"), caller)
    dtype = dtype if dtype.is_floating_point else torch.int64  # The products are sums.
    return a.to(dtype), b.to(dtype)
