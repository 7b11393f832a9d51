"""Matrix products in which a vector of ids stands for one-hot rows."""

import torch
from torch import Tensor

from edgewise.ops.typed import gather_mm


def matmul_maybe_select(A: Tensor, B: Tensor) -> Tensor:
    """Multiply by a matrix, where ids stand for one-hot rows.

    Args:
        A: Rows, as (rows, size), or a vector of int64.
        B: The matrix, as (size, out_size).

    Returns:
        `A @ B`, or `B[A]` for ids.

    >>> dgl.nn.matmul_maybe_select(torch.tensor([1]), torch.eye(2))
    tensor([[0., 1.]])
    """
    return B.index_select(0, A) if holds_ids(A) else A @ B


def bmm_maybe_select(A: Tensor, B: Tensor, index: Tensor) -> Tensor:
    """Multiply each row by a matrix of its own, where ids stand for one-hot rows.

    Args:
        A: Rows, as (rows, size), or a vector of int64.
        B: The matrices, as (count, size, out_size).
        index: The matrix of each row.

    Returns:
        A matrix whose row i is `A[i] @ B[index[i]]`, or `B[index[i], A[i]]` for ids.

    >>> dgl.nn.bmm_maybe_select(torch.ones(5, 2), torch.ones(3, 2, 4), torch.arange(5) % 3).shape
    torch.Size([5, 4])
    """
    return B[index, A] if holds_ids(A) else gather_mm(A, B, idx_b=index)


def holds_ids(x: Tensor) -> bool:
    return x.dtype == torch.int64 and x.ndim == 1
