"""Arithmetic entry by entry. A scalar or a vector acts on the stored entries alone."""

import operator
from typing import overload

import torch
from torch import Tensor

from edgewise._kernels.refusals import forbid_tracing, must_be_traced
from edgewise.errors import DGLError
from edgewise.ops.arguments import check_choice
from edgewise.sparse.entries import coalesce, distinct, find, in_one_type, keys_of
from edgewise.sparse.matrix import Scalar, SparseMatrix, check_matrix, from_entries, is_scalar
from edgewise.sparse.sums import narrowed, widened
from edgewise.structure.pairs import first_edges

_BY_VALUES = "For matrices with the same entries, combine their `val` and call val_like."
_BROADCAST = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")


def add(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """A + B, with the entries of either, coalesced.

    Args:
        A: A sparse matrix.
        B: A sparse matrix of the same shape.

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.add(A, A).val
    tensor([2., 4., 8.])
    """
    A, B = _alike(A, B, "add")
    return _sum(A, B, widened(B.val))


def sub(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """A - B, with the entries of either, coalesced.

    Args:
        A: A sparse matrix.
        B: A sparse matrix of the same shape.

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sub(A, A).val
    tensor([0., 0., 0.])
    """
    A, B = _alike(A, B, "sub")
    return _sum(A, B, -widened(B.val))


@overload
def mul(A: SparseMatrix, B: SparseMatrix | Scalar) -> SparseMatrix: ...
@overload
def mul(A: Scalar, B: SparseMatrix) -> SparseMatrix: ...
@overload
def mul(A: Scalar, B: Scalar) -> Scalar: ...
def mul(A: SparseMatrix | Scalar, B: SparseMatrix | Scalar) -> SparseMatrix | Scalar:
    """A * B. Either may be a scalar; two matrices give the entries that both have, coalesced.

    Args:
        A: A sparse matrix, or a scalar.
        B: A sparse matrix of the same shape, or a scalar.

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.mul(A, A).val
    tensor([ 1.,  4., 16.])
    """
    if is_scalar(A):
        A, B = B, A
    if is_scalar(B):
        return A.with_values(A.val * B) if isinstance(A, SparseMatrix) else A * B
    A, B = _alike(A, B, "mul")
    if A.is_diag() and B.is_diag():
        return A.with_values(A.val * B.val)
    is_traced = must_be_traced()
    A, B = coalesce(A), coalesce(B)
    if is_traced:
        places = first_edges(B.relation, *A.ends())
        found = (places >= 0).nonzero().squeeze(1)
        places = places.index_select(0, found)
    else:
        found, places = find(keys_of(B.ends(), B.shape, "mul"), keys_of(A.ends(), A.shape, "mul"))
    rows, columns, val = (each.index_select(0, found) for each in (*A.ends(), A.val))
    return from_entries(rows, columns, val * B.val.index_select(0, places), A.shape)


def div(A: SparseMatrix, B: SparseMatrix | Scalar) -> SparseMatrix:
    """A / B, for a scalar or for a matrix with the same entries in any order.

    Args:
        A: A sparse matrix.
        B: A scalar, or a sparse matrix with the same entries.

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.div(A, A).val
    tensor([1., 1., 1.])
    """
    check_matrix(A, "A", "div")
    if is_scalar(B):
        return A.with_values(A.val / B)
    A, B = _alike(A, B, "div")
    if not (A.is_diag() and B.is_diag()):
        forbid_tracing(_BY_VALUES)
    if not all(each.is_diag() or len(distinct(each).src) == each.nnz for each in (A, B)):
        A, B = coalesce(A), coalesce(B)
    if (A.is_diag() and B.is_diag()) or (A.relation is B.relation and A.flipped == B.flipped):
        return A.with_values(A.val / B.val)
    left, right = distinct(A), distinct(B)
    if not all(a.long().equal(b.long()) for a, b in zip(left[:2], right[:2], strict=True)):
        raise DGLError("div: A and B must store the same entries, as no other quotient is defined.")
    partners = torch.empty_like(right.order).index_copy_(0, left.order.long(), right.order)
    return A.with_values(A.val / B.val.index_select(0, partners))


def power(A: SparseMatrix, scalar: Scalar) -> SparseMatrix:
    """Each stored value to the power `scalar`.

    Args:
        A: A sparse matrix.
        scalar: The exponent.

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.power(A, 2).val
    tensor([ 1.,  4., 16.])
    """
    check_matrix(A, "A", "power")
    if not is_scalar(scalar):
        raise DGLError("power: the exponent must be a number or a tensor without dimensions.")
    return A.with_values(A.val**scalar)


def neg(A: SparseMatrix) -> SparseMatrix:
    """The matrix with every value negated.

    Args:
        A: A sparse matrix.

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.neg(A).val
    tensor([-1., -2., -4.])
    """
    check_matrix(A, "A", "neg")
    return A.neg()


def inv(A: SparseMatrix) -> SparseMatrix:
    """The inverse of a square diagonal matrix.

    Args:
        A: A sparse matrix.

    Returns:
        A new sparse matrix.

    >>> dgl.sparse.inv(dgl.sparse.diag(torch.tensor([2.0, 4.0]))).val
    tensor([0.5000, 0.2500])
    """
    check_matrix(A, "A", "inv")
    if not A.is_diag() or A.shape[0] != A.shape[1]:
        raise DGLError("inv: only a square matrix from diag or identity can be inverted.")
    return A.with_values(1 / A.val)


def sp_broadcast_v(A: SparseMatrix, v: Tensor, op: str) -> SparseMatrix:
    """Combine each stored entry with the number of its column, or of its row.

    Args:
        A: A sparse matrix.
        v: A number for each column, as (columns,) or (1, columns), or for each row, as (rows, 1).
        op: The name of a function of Python's `operator`, such as "add".

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sp_broadcast_v(A, torch.tensor([10.0, 20.0]), "add").val
    tensor([11., 22., 24.])
    """
    caller = "sp_broadcast_v"
    check_matrix(A, "A", caller)
    check_choice(op, _BROADCAST, "op", caller)
    (height, width), shape = A.shape, tuple(getattr(v, "shape", ()))
    if not isinstance(v, Tensor) or shape not in ((width,), (1, width), (height, 1)):
        raise DGLError(
            f"{caller}: v must be a tensor of shape ({width},), (1, {width}) or ({height}, 1), "
            f"but is a {type(v).__name__} of shape {shape}."
        )
    each = v.reshape(-1).index_select(0, A.ends()[0 if shape == (height, 1) else 1])
    return A.with_values(getattr(operator, op)(A.val, each[:, None] if A.val.dim() > 1 else each))


def sp_add_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    """Add to each stored entry the number of its column, or of its row.

    Args:
        A: A sparse matrix.
        v: A number for each column, as (columns,) or (1, columns), or for each row, as (rows, 1).

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sp_add_v(A, torch.tensor([10.0, 20.0])).val
    tensor([11., 22., 24.])
    """
    return sp_broadcast_v(A, v, "add")


def sp_sub_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    """Subtract from each stored entry the number of its column, or of its row.

    Args:
        A: A sparse matrix.
        v: A number for each column, as (columns,) or (1, columns), or for each row, as (rows, 1).

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sp_sub_v(A, torch.tensor([10.0, 20.0])).val
    tensor([ -9., -18., -16.])
    """
    return sp_broadcast_v(A, v, "sub")


def sp_mul_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    """Multiply each stored entry by the number of its column, or of its row.

    Args:
        A: A sparse matrix.
        v: A number for each column, as (columns,) or (1, columns), or for each row, as (rows, 1).

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sp_mul_v(A, torch.tensor([10.0, 20.0])).val
    tensor([10., 40., 80.])
    """
    return sp_broadcast_v(A, v, "mul")


def sp_div_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    """Divide each stored entry by the number of its column, or of its row.

    Args:
        A: A sparse matrix.
        v: A number for each column, as (columns,) or (1, columns), or for each row, as (rows, 1).

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sp_div_v(A, torch.tensor([10.0, 20.0])).val
    tensor([0.1000, 0.1000, 0.2000])
    """
    return sp_broadcast_v(A, v, "truediv")


def _alike(A: object, B: object, caller: str) -> tuple[SparseMatrix, SparseMatrix]:
    A, B = in_one_type(A, B, caller)
    left, right = ((*each.shape, *each.val.shape[1:]) for each in (A, B))
    if left != right:
        raise DGLError(f"{caller}: A has shape {left} and B has {right}, but they must match.")
    return A, B


def _sum(A: SparseMatrix, B: SparseMatrix, addend: Tensor) -> SparseMatrix:
    """A plus the values `addend` at the entries of B."""
    if A.is_diag() and B.is_diag():
        total = A.with_values(widened(A.val) + addend)
    else:
        rows, columns = (torch.cat(pair) for pair in zip(A.ends(), B.ends(), strict=True))
        total = coalesce(from_entries(rows, columns, torch.cat([widened(A.val), addend]), A.shape))
    return total.with_values(narrowed(total.val, A.dtype))
