"""Products of a sparse matrix with dense ones, on the SpMM and SDDMM kernels."""

from typing import overload

import torch
from torch import Tensor

from edgewise._kernels import messages
from edgewise.errors import DGLError
from edgewise.ops.arguments import check_tensor, common_type
from edgewise.ops.complex_parts import by_parts, complex_type
from edgewise.sparse.matrix import SparseMatrix, check_matrix
from edgewise.sparse.sparse_product import spspmm
from edgewise.sparse.sums import summing_type


def spmm(A: SparseMatrix, X: Tensor) -> Tensor:
    """Multiply a sparse matrix by a dense one.

    Args:
        A: A sparse matrix of (L, M).
        X: A tensor of (M,) or (M, N). If the values of A are vectors of K, it is (M, N, K), and
            these are K products.

    Returns:
        A tensor like X, with L rows.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.spmm(A, torch.tensor([1.0, 10.0]))
    tensor([21., 40.])
    """
    return _spmm(A, X, "spmm")


def bspmm(A: SparseMatrix, X: Tensor) -> Tensor:
    """K products of sparse matrices with dense ones.

    Args:
        A: A sparse matrix of (L, M), whose values are vectors of K.
        X: A tensor of (M, N, K).

    Returns:
        A tensor of (L, N, K).

    >>> dgl.sparse.bspmm(dgl.sparse.identity((2, 2), d=4), torch.ones(2, 3, 4)).shape
    torch.Size([2, 3, 4])
    """
    return _spmm(A, X, "bspmm")


@overload
def matmul(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix: ...
@overload
def matmul(A: SparseMatrix | Tensor, B: Tensor) -> Tensor: ...
@overload
def matmul(A: Tensor, B: SparseMatrix) -> Tensor: ...
def matmul(A: SparseMatrix | Tensor, B: SparseMatrix | Tensor) -> SparseMatrix | Tensor:
    """The matrix product `A @ B`.

    Args:
        A: A sparse matrix or a tensor, of (L, M).
        B: A sparse matrix or a tensor, of (M, N).

    Returns:
        A tensor if either is dense, and otherwise a sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.matmul(A, torch.tensor([1.0, 10.0]))
    tensor([21., 40.])
    """
    if isinstance(A, SparseMatrix):
        return spspmm(A, B) if isinstance(B, SparseMatrix) else _spmm(A, B, "matmul")
    check_tensor(A, "A", "matmul")
    if not isinstance(B, SparseMatrix):
        return torch.matmul(A, B)
    if A.dim() == 1:
        return _spmm(B.T, A, "matmul")
    return _spmm(B.T, A.transpose(0, 1), "matmul").transpose(0, 1)


def sddmm(A: SparseMatrix, X1: Tensor, X2: Tensor) -> SparseMatrix:
    """`A * (X1 @ X2)`, computed at the entries of A alone.

    Args:
        A: A sparse matrix of (L, N).
        X1: A tensor of (L, M). A vector is a column.
        X2: A tensor of (M, N). A vector is a row.

    Returns:
        A sparse matrix with the entries of A.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sddmm(A, torch.ones(2, 3), torch.ones(3, 2)).val
    tensor([ 3.,  6., 12.])
    """
    return _sddmm(A, X1, X2, "sddmm")


def bsddmm(A: SparseMatrix, X1: Tensor, X2: Tensor) -> SparseMatrix:
    """K times `sddmm`.

    Args:
        A: A sparse matrix of (L, N).
        X1: A tensor of (L, M, K).
        X2: A tensor of (M, N, K).

    Returns:
        A sparse matrix with the entries of A, whose values are vectors of K.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.bsddmm(A, torch.ones(2, 3, 4), torch.ones(3, 2, 4)).val.shape
    torch.Size([3, 4])
    """
    return _sddmm(A, X1, X2, "bsddmm")


def _spmm(A: SparseMatrix, X: Tensor, caller: str) -> Tensor:
    val, X = _operands(A, {"X": X}, caller, may_be_complex=True)
    vectors = val.dim() > 1
    fits = X.dim() == 3 and X.shape[2] == val.shape[1] if vectors else X.dim() <= 2
    if not fits or X.shape[0] != A.shape[1]:
        rows = A.shape[1]
        needed = f"({rows}, N, {val.shape[1]})" if vectors else f"({rows},) or ({rows}, N)"
        raise DGLError(
            f"{caller}: the dense factor has shape {tuple(X.shape)}, but a matrix of shape "
            f"{(*A.shape, *val.shape[1:])} needs {needed}."
        )
    val = val.unsqueeze(1) if X.dim() > 1 else val
    if A.is_diag() and A.shape[0] == A.shape[1]:
        return val * X
    if X.is_complex():
        options = A.side(1), "e", "sum", A.side(0)
        return by_parts(
            lambda how, x, v: messages.spmm(A.relation, x, v, how, *options), "mul", X, val
        )
    return messages.spmm(A.relation, X, val, "mul", A.side(1), "e", "sum", A.side(0))


def _sddmm(A: SparseMatrix, X1: Tensor, X2: Tensor, caller: str) -> SparseMatrix:
    val, left, right = _operands(A, {"X1": X1, "X2": X2}, caller)
    left = left[:, None] if left.dim() == 1 else left
    right = right[:, None] if right.dim() == 1 else right.transpose(0, 1)
    if (
        left.dim() > 3
        or left.shape[1:] != right.shape[1:]
        or (left.shape[0], right.shape[0]) != A.shape
        or (val.dim() > 1 and left.shape[2:] not in ((), val.shape[1:]))
    ):
        raise DGLError(
            f"{caller}: X1 of shape {tuple(X1.shape)} and X2 of shape {tuple(X2.shape)} do not "
            f"multiply to the shape of A, {(*A.shape, *val.shape[1:])}."
        )
    left, right = left.movedim(1, -1), right.movedim(1, -1)
    dots = messages.sddmm(A.relation, left, right, "dot", A.side(0), A.side(1)).squeeze(-1)
    if dots.dim() != val.dim():
        dots, val = (each if each.dim() > 1 else each[:, None] for each in (dots, val))
    return A.with_values(dots * val)


def _operands(
    A: SparseMatrix, dense: dict[str, Tensor], caller: str, may_be_complex: bool = False
) -> list[Tensor]:
    """The values of A and the dense factors, in one type."""
    check_matrix(A, "A", caller)
    operands = {"A": A.val, **dense}
    for name, tensor in operands.items():
        check_tensor(tensor, name, caller, may_be_complex)
        if tensor.device != A.device:
            raise DGLError(f"{caller}: {name} is on {tensor.device} but A is on {A.device}.")
    tensors = list(operands.values())
    find_type = complex_type if tensors[0].is_complex() or tensors[1].is_complex() else common_type
    dtype = find_type(tensors, list(operands), caller)
    return [tensor.to(summing_type(dtype)) for tensor in operands.values()]
