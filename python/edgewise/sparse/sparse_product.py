"""The product of two sparse matrices."""

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.sparse.constructors import diag
from edgewise.sparse.entries import in_one_type
from edgewise.sparse.general_product import general_product
from edgewise.sparse.matrix import SparseMatrix, from_entries


def spspmm(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """A @ B, with an entry wherever a row of A meets a column of B, even if its value is 0.

    The result is coalesced, unless a factor is diagonal: then it has the other's entries.

    Args:
        A: A sparse matrix of (L, M).
        B: A sparse matrix of (M, N).

    Returns:
        A sparse matrix of (L, N).

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.spspmm(A, A).to_dense()
    tensor([[ 1., 10.],
            [ 0., 16.]])
    """
    A, B = in_one_type(A, B, "spspmm")
    if A.shape[1] != B.shape[0]:
        raise DGLError(f"spspmm: matrices of shapes {A.shape} and {B.shape} do not multiply.")
    if A.val.shape[1:] != B.val.shape[1:] and not (A.is_diag() or B.is_diag()):
        raise DGLError("spspmm: the values of A and B must be numbers, or vectors of one length.")
    if A.is_diag() and B.is_diag():
        shape, count = (A.shape[0], B.shape[1]), min(A.nnz, B.nnz)
        val = _times(A.val[:count], B.val[:count])
        return diag(torch.cat([val, val.new_zeros(min(shape) - count, *val.shape[1:])]), shape)
    if A.is_diag():
        return _scale_rows(A, B)
    if B.is_diag():
        return _scale_rows(B.T, A.T).T
    return general_product(A, B)


def _times(left: Tensor, right: Tensor) -> Tensor:
    if left.dim() != right.dim():
        return left[:, None] * right if left.dim() == 1 else left * right[:, None]
    if left.shape != right.shape:
        raise DGLError("spspmm: the values of A and B are vectors of different lengths.")
    return left * right


def _scale_rows(D: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    if D.shape[0] == D.shape[1]:
        return B.with_values(_times(D.val.index_select(0, B.ends()[0]), B.val))
    kept = (B.ends()[0] < D.nnz).nonzero().squeeze(1)
    rows, columns, val = (each.index_select(0, kept) for each in (*B.ends(), B.val))
    scaled = _times(D.val.index_select(0, rows), val)
    return from_entries(rows, columns, scaled, (D.shape[0], B.shape[1]))
