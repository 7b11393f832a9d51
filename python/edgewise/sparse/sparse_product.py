"""The product of two sparse matrices."""

import torch
from torch import Tensor

from edgewise._kernels.backend import accumulator
from edgewise._kernels.refusals import must_be_traced
from edgewise.errors import DGLError
from edgewise.ops.arguments import require_floats
from edgewise.sparse.constructors import diag
from edgewise.sparse.entries import coalesce, in_one_type
from edgewise.sparse.general_product import general_product
from edgewise.sparse.matrix import SparseMatrix, from_entries
from edgewise.structure.ranges import expand_rows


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
    require_floats(A.val, "the product of sparse matrices", "spspmm")
    return _by_terms(A, B) if must_be_traced() else general_product(A, B)


def _by_terms(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """For a traced program: lists every A[i, k] B[k, j], and adds up those of each (i, j)."""
    (rows, inner), (indptr, columns, places) = A.ends(), B.compressed(0)
    left, right = expand_rows(indptr, inner, B.nnz)
    idtype = torch.promote_types(rows.dtype, columns.dtype)
    rows, columns = rows.to(idtype).index_select(0, left), columns.to(idtype).index_select(0, right)
    right = right if places is None else places.index_select(0, right)
    terms = A.val.to(accumulator(A.dtype)).index_select(0, left) * B.val.index_select(0, right)
    return coalesce(from_entries(rows, columns, terms, (A.shape[0], B.shape[1]))).to(A.dtype)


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
