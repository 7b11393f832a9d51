"""The product of two sparse matrices."""

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from edgewise._kernels.backend import accumulator
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.torch_private import forward_mode_enabled, is_plain
from edgewise.errors import DGLError
from edgewise.ops.arguments import require_floats
from edgewise.sparse.constructors import diag
from edgewise.sparse.entries import distinct, find, in_one_type, keys_of
from edgewise.sparse.matrix import SparseMatrix, from_entries
from edgewise.structure.ids import check_fits


def spspmm(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """A @ B, with an entry wherever a row of A meets a column of B, even if its value is 0.

    The result is coalesced, unless a factor is diagonal: then it has the other's entries.
    """
    A, B = in_one_type(A, B, "spspmm")
    if A.shape[1] != B.shape[0]:
        raise DGLError(f"spspmm: matrices of shapes {A.shape} and {B.shape} do not multiply.")
    if A.val.shape[1:] != B.val.shape[1:] and not (A._diagonal or B._diagonal):
        raise DGLError("spspmm: the values of A and B must be numbers, or vectors of one length.")
    if A._diagonal and B._diagonal:
        shape, count = (A.shape[0], B.shape[1]), min(A.nnz, B.nnz)
        val = _times(A.val[:count], B.val[:count])
        return diag(torch.cat([val, val.new_zeros(min(shape) - count, *val.shape[1:])]), shape)
    if A._diagonal:
        return _scale_rows(A, B)
    if B._diagonal:
        return _scale_rows(B.T, A.T).T
    return _product(A, B)


def _times(left: Tensor, right: Tensor) -> Tensor:
    if left.dim() != right.dim():
        return left[:, None] * right if left.dim() == 1 else left * right[:, None]
    if left.shape != right.shape:
        raise DGLError("spspmm: the values of A and B are vectors of different lengths.")
    return left * right


def _scale_rows(D: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    if D.shape[0] == D.shape[1]:
        return B._with_values(_times(D.val.index_select(0, B.row), B.val))
    kept = (B.row < D.nnz).nonzero().squeeze(1)
    rows, columns, val = (each.index_select(0, kept) for each in (*B.coo(), B.val))
    scaled = _times(D.val.index_select(0, rows), val)
    return from_entries(rows, columns, scaled, (D.shape[0], B.shape[1]))


def _product(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    require_floats(A.val, "the product of sparse matrices", "spspmm")
    if A.val.dim() == 1:
        # `apply` costs as much as a small product.
        is_direct = is_plain(A.val, B.val) and not wants_derivative(A.val, B.val)
        multiply = _Product.forward if is_direct else _Product.apply
        val, rows, columns = multiply(A.val, B.val, _Entries(A, B))
    else:
        val, rows, columns = _side_by_side(A.val.T, B.val.T, _Entries(A, B))
    idtype = torch.promote_types(A._pattern.idtype, B._pattern.idtype)
    check_fits(len(rows), idtype, "entries", "spspmm")
    return from_entries(rows.to(idtype), columns.to(idtype), val, (A.shape[0], B.shape[1]))


@dataclass
class _Entries:
    """Where the factors have entries, and where those of the product are wanted, if not all."""

    left: SparseMatrix
    right: SparseMatrix
    wanted: SparseMatrix | None = None


class _Product(torch.autograd.Function):
    """(values, rows, columns) of the product of the matrices with the values a and b.

    Each derivative is such a product at the entries of a factor, so there are those of any order.
    """

    @staticmethod
    def forward(a: Tensor, b: Tensor, entries: _Entries) -> tuple[Tensor, Tensor, Tensor]:
        with warnings.catch_warnings(), torch.autocast(a.device.type, enabled=False):
            warnings.filterwarnings("ignore", "Sparse CSR tensor support")  # torch's own doing
            product = torch.sparse.mm(_tensor(entries.left, a), _tensor(entries.right, b))
        product = product.coalesce()
        # `values()` would be a view of a sparse tensor, on which torch.compile fails.
        (rows, columns), val = product._indices(), product._values().to(a.dtype)
        if entries.wanted is None:
            return val, rows, columns
        shape, order = entries.wanted.shape, distinct(entries.wanted).order
        keys = keys_of(entries.wanted.coo(), shape, "spspmm").index_select(0, order)
        found, places = find(keys_of((rows, columns), shape, "spspmm"), keys)
        return val.new_zeros(len(keys)).index_put_((order[found],), val[places]), rows[:0], rows[:0]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        (a, b, entries), (_, rows, columns) = inputs, output
        ctx.mark_non_differentiable(rows, columns)
        ctx.save_for_backward(a, b)
        ctx.save_for_forward(a, b)
        A, B, C = entries.left, entries.right, entries.wanted
        if C is None:
            C = from_entries(rows, columns, a, (A.shape[0], B.shape[1]))
        # Without their values, which autograd frees after the backward pass.
        ctx.matrices = [each._with_values(a.new_empty(0)) for each in (A, B, C)]

    @staticmethod
    def backward(ctx: Any, grad: Tensor, *_: Any) -> tuple[Tensor | None, ...]:
        (a, b), (A, B, C), needs = ctx.saved_tensors, ctx.matrices, ctx.needs_input_grad
        for_a = _Product.apply(grad, b, _Entries(C, B.T, A))[0] if needs[0] else None
        for_b = _Product.apply(a, grad, _Entries(A.T, C, B))[0] if needs[1] else None
        return for_a, for_b, None

    @staticmethod
    def jvp(ctx: Any, along_a: Tensor, along_b: Tensor, _: None) -> tuple[Tensor | None, ...]:
        entries = _Entries(*ctx.matrices)
        with forward_mode_enabled():  # as in `Op.jvp`, for forward mode within forward mode
            a, b = (unpack_dual(val).primal for val in ctx.saved_tensors)
            first, second = _Product.apply(along_a, b, entries), _Product.apply(a, along_b, entries)
            return first[0] + second[0], None, None

    @staticmethod
    def vmap(info: Any, dims: Any, a: Tensor, b: Tensor, entries: _Entries) -> tuple[Any, ...]:
        a, b = (
            val.expand(info.batch_size, -1) if dim is None else val.movedim(dim, 0)
            for val, dim in zip((a, b), dims, strict=False)
        )
        return _side_by_side(a, b, entries), (1, None, None)


def _side_by_side(lefts: Tensor, rights: Tensor, entries: _Entries) -> tuple[Tensor, ...]:
    """One product for each row of values, with the results as columns."""
    if len(lefts) == 0:
        raise DGLError("spspmm: the values are vectors of length 0.")
    parts = [_Product.apply(a, b, entries) for a, b in zip(lefts, rights, strict=True)]
    return torch.stack([part[0] for part in parts], 1), *parts[0][1:]


def _tensor(entries: SparseMatrix, val: Tensor) -> Tensor:
    val = val.to(accumulator(val.dtype))
    return torch.sparse_coo_tensor(entries.indices(), val, entries.shape, check_invariants=False)
