"""The product of two sparse matrices that are not diagonal, and its derivatives."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from edgewise._kernels import sparse_product as kernel
from edgewise._kernels.backend import accumulator, converts_natively
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.torch_private import forward_mode_enabled, is_plain
from edgewise.errors import DGLError
from edgewise.sparse.entries import distinct, find, keys_of
from edgewise.sparse.matrix import SparseMatrix
from edgewise.structure.capacity import Rows, check_product_room, total_memory
from edgewise.structure.ids import check_fits
from edgewise.structure.relation import Relation

_LEFT, _RIGHT, _RESULT = range(3)


def general_product(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """The coalesced A @ B, for floats of one type and shape."""
    entries = _Entries((A, B), _RESULT)
    _check_room(A, B, entries.idtype)
    if A.val.dim() == 1:
        # `apply` costs as much as a small product.
        is_direct = is_plain(A.val, B.val) and not wants_derivative(A.val, B.val)
        multiply = _Product.forward if is_direct else _Product.apply
        return entries.result(*multiply(A.val, B.val, entries))
    return entries.result(*_side_by_side(A.val.T, B.val.T, entries))


def _check_room(A: SparseMatrix, B: SparseMatrix, idtype: torch.dtype) -> None:
    if not (A.relation.is_plain() and B.relation.is_plain()):
        return
    item_bytes = idtype.itemsize + A.val.shape[1:].numel() * A.dtype.itemsize
    most = min(A.shape[0], A.nnz) * min(B.shape[1], B.nnz)
    if most * item_bytes > total_memory(A.device):
        left, right = (
            Rows(*(ids.numpy(force=True) for ids in each.compressed(0)[:2])) for each in (A, B)
        )
        check_product_room(left, right, B.shape[1], item_bytes, A.device, "spspmm")


@dataclass
class _Entries:
    """Where A, B and, once that is known, C = A @ B have entries, and whose values are wanted."""

    matrices: tuple[SparseMatrix, ...]
    wanted: int

    @property
    def idtype(self) -> torch.dtype:
        return torch.promote_types(*(each.relation.idtype for each in self.matrices[:2]))

    def result(self, val: Tensor, indptr: Tensor, columns: Tensor) -> SparseMatrix:
        shape = self.matrices[_LEFT].shape[0], self.matrices[_RIGHT].shape[1]
        return SparseMatrix(Relation("csr", indptr, columns, None, *shape), val)


class _Product(torch.autograd.Function):
    """The values of one of A, B and C from those of the other two, in their order.

    That is the gradient of the sum of A[i, k] B[k, j] C[i, j], so its own derivatives are more of
    the same. The indptr and the columns of C follow, or two empty tensors if C was known.
    """

    @staticmethod
    def forward(x: Tensor, y: Tensor, entries: _Entries) -> tuple[Tensor, Tensor, Tensor]:
        relations = [each.relation for each in entries.matrices]
        is_native = converts_natively(x) and all(each.is_plain(x, y) for each in relations)
        wide = (val.to(accumulator(val.dtype)).contiguous() for val in (x, y))
        val, found = (_natively if is_native else _by_torch)(entries, *wide)
        indptr, columns = found or (x.new_empty(0, dtype=entries.idtype) for _ in "ic")
        return val.to(x.dtype), indptr, columns

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        x, y, entries = inputs
        ctx.mark_non_differentiable(*output[1:])
        ctx.save_for_backward(x, y)
        ctx.save_for_forward(x, y)
        matrices = entries.matrices
        if len(matrices) == _RESULT:
            matrices = (*matrices, entries.result(*output))
        # Without their values, which autograd frees after the backward pass.
        ctx.matrices = tuple(each.with_values(x.new_empty(0)) for each in matrices)
        ctx.wanted = entries.wanted

    @staticmethod
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        values = list(ctx.saved_tensors)
        values.insert(ctx.wanted, grad)

        def gradient(of: int) -> Tensor:
            return _Product.apply(*values[:of], *values[of + 1 :], _Entries(ctx.matrices, of))[0]

        given = zip(sorted({0, 1, 2} - {ctx.wanted}), ctx.needs_input_grad, strict=False)
        return *(gradient(of) if is_needed else None for of, is_needed in given), None

    @staticmethod
    def jvp(ctx: Any, along_x: Tensor, along_y: Tensor, _: None) -> tuple[Tensor | None, ...]:
        entries = _Entries(ctx.matrices, ctx.wanted)
        with forward_mode_enabled():  # as in `Op.jvp`, for forward mode within forward mode
            x, y = (unpack_dual(val).primal for val in ctx.saved_tensors)
            first, second = _Product.apply(along_x, y, entries), _Product.apply(x, along_y, entries)
            return first[0] + second[0], None, None

    @staticmethod
    def vmap(
        info: Any, dims: Sequence[int | None], x: Tensor, y: Tensor, entries: _Entries
    ) -> tuple[Any, ...]:
        x, y = (
            val.expand(info.batch_size, -1) if dim is None else val.movedim(dim, 0)
            for val, dim in zip((x, y), dims, strict=False)
        )
        return _side_by_side(x, y, entries), (1, None, None)


def _side_by_side(xs: Tensor, ys: Tensor, entries: _Entries) -> tuple[Tensor, ...]:
    """One product for each row of values, with the results as columns."""
    if len(xs) == 0:
        raise DGLError("spspmm: the values are vectors of length 0.")
    parts = [_Product.apply(x, y, entries) for x, y in zip(xs, ys, strict=True)]
    return torch.stack([part[0] for part in parts], 1), *parts[0][1:]


def _natively(
    entries: _Entries, x: Tensor, y: Tensor
) -> tuple[Tensor, tuple[Tensor, Tensor] | None]:
    matrices = entries.matrices
    if entries.wanted == _RIGHT:  # B.T is the left factor of C.T
        matrices = tuple(matrices[i].T for i in (_RIGHT, _LEFT, _RESULT))
    A, B, *known = (kernel.Csr(each.compressed(0), each.shape) for each in matrices)
    C = known[0] if known else kernel.product_entries(A, B, entries.idtype)
    multiply = kernel.multiply if entries.wanted == _RESULT else kernel.multiply_back
    return multiply(A, B, C, x, y), None if known else C.arrays[:2]


def _by_torch(
    entries: _Entries, x: Tensor, y: Tensor
) -> tuple[Tensor, tuple[Tensor, Tensor] | None]:
    A, B, *known = entries.matrices
    if entries.wanted == _RESULT:
        factors = _tensor(A, x), _tensor(B, y)
    elif entries.wanted == _LEFT:
        factors = _tensor(known[0], y), _tensor(B.T, x)
    else:
        factors = _tensor(A.T, x), _tensor(known[0], y)
    with warnings.catch_warnings(), torch.autocast(x.device.type, enabled=False):
        warnings.filterwarnings("ignore", "Sparse CSR tensor support")  # torch's own doing
        product = torch.sparse.mm(*factors).coalesce()
    # `values()` would be a view of a sparse tensor, on which torch.compile fails.
    (rows, columns), val = product._indices(), product._values()
    if not known:
        check_fits(len(rows), entries.idtype, "entries", "spspmm")
        indptr = torch.searchsorted(rows, torch.arange(A.shape[0] + 1, device=x.device))
        return val, (indptr.to(entries.idtype), columns.to(entries.idtype).contiguous())
    wanted = entries.matrices[entries.wanted]
    order = distinct(wanted).order
    keys = keys_of(wanted.ends(), wanted.shape, "spspmm").index_select(0, order)
    found, places = find(keys_of((rows, columns), wanted.shape, "spspmm"), keys)
    return val.new_zeros(len(keys)).index_put_((order[found],), val[places]), None


def _tensor(entries: SparseMatrix, val: Tensor) -> Tensor:
    return torch.sparse_coo_tensor(entries.indices(), val, entries.shape, check_invariants=False)
