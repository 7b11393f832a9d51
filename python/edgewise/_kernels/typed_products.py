"""Products of rows with the matrix of their type. The rows are the edges of a relation, and the
types are its destinations. Where a type has little work, one native call serves all types; the
other products are torch's, type by type."""

import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import accumulator, context, core
from edgewise._kernels.devices import is_capturing
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.op import Op, Saved
from edgewise._kernels.portable.messages import CHUNK_ELEMENTS
from edgewise._kernels.sampling.gather import gather_rows

# A Python step costs about as much as copying this many elements.
_ELEMENTS_PER_STEP = 1 << 13
STARTS_ON_HOST = "csc indptr for cpu"
"""The plan that spares a GPU's products a wait for where each type starts."""


def _copying_is_cheaper(layouts: Layouts, matrix_size: int) -> bool:
    """Whether to gather a matrix for each row, a chunk at a time, rather than loop over types."""
    return layouts.num_edges * matrix_size < layouts.num_dst * _ELEMENTS_PER_STEP


def _chunks(layouts: Layouts, matrix_size: int) -> Iterator[tuple[slice, Tensor]]:
    types = layouts.real_format("coo")[1]
    step = max(1, CHUNK_ELEMENTS // max(1, matrix_size))
    for start in range(0, layouts.num_edges, step):
        yield slice(start, start + step), types[start : start + step]


def rows_by_type(layouts: Layouts) -> Iterator[tuple[int, slice | Tensor]]:
    indptr, _, order = layouts.real_format("csc")
    order = None if layouts.num_dst == 1 else order
    if not indptr.is_cpu:
        indptr = layouts.real_plan(STARTS_ON_HOST, indptr.cpu)
    for kind, (start, stop) in enumerate(itertools.pairwise(indptr.tolist())):
        if start < stop:
            yield kind, slice(start, stop) if order is None else order[start:stop]


def _takes_one_call(layouts: Layouts, rows: Tensor, in_size: int, out_size: int) -> bool:
    """Whether the native kernel multiplies these `rows` by blocks of that size."""
    if is_capturing(rows.device) and STARTS_ON_HOST not in layouts.plans:
        return True  # Going type by type would have to wait.
    rows_per_type = layouts.num_edges // max(layouts.num_dst, 1)
    blocks = rows.shape[1] if rows.ndim == 3 else 1
    return core.suits_typed_product(rows, in_size, out_size, rows_per_type, blocks)


class _Bilinear(Op):
    def save(self, ctx: Saved, output: Tensor, a: Tensor, b: Tensor) -> None:
        ctx.save_for_backward(a if ctx.needs[1] else None, b if ctx.needs[0] else None)

    def jvp(
        self, _: Tensor, tangents: Sequence[Tensor], layouts: Layouts, a: Tensor, b: Tensor
    ) -> Tensor:
        return self(layouts, tangents[0], b) + self(layouts, a, tangents[1])


class RowProduct(_Bilinear):
    """Rows times matrices, with or without a dimension of blocks after the first."""

    def native(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        a = a.contiguous()
        if not _takes_one_call(layouts, a, *b.shape[-2:]):
            return self.portable(layouts, a, b)
        out, transposed = self.allocate(layouts, a, b), not b.is_contiguous()
        matrices = (b.mT if transposed else b).contiguous()
        types = layouts.native("csc")
        core.typed_product(context(a), types, _in_blocks(a), matrices, transposed, _in_blocks(out))
        return out


class OuterProduct(_Bilinear):
    """Sums of outer products, with or without a dimension of blocks after the first."""

    def native(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        a = a.contiguous()
        if not _takes_one_call(layouts, a, a.shape[-1], b.shape[-1]):
            return self.portable(layouts, a, b)
        out, types = self.allocate(layouts, a, b), layouts.native("csc")
        core.typed_outer(context(a), types, _in_blocks(a), _in_blocks(b.contiguous()), out)
        return out


def _in_blocks(rows: Tensor) -> Tensor:
    return rows if rows.ndim == 3 else rows.unsqueeze(1)


class _TypedMm(RowProduct):
    """out[i] = a[i] @ b[type of i]"""

    name = "typed_mm"

    def allocate(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        return a.new_empty(a.shape[0], b.shape[2])

    def portable(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        out = self.allocate(layouts, a, b)
        size = b.shape[1] * b.shape[2]
        if not (a.is_floating_point() or a.is_cpu):  # A GPU has no matrix product of integers.
            for chunk, types in _chunks(layouts, size):
                out[chunk] = (a[chunk, :, None] * b.index_select(0, types)).sum(1)
            return out
        if _copying_is_cheaper(layouts, size):
            for chunk, types in _chunks(layouts, size):
                torch.bmm(a[chunk, None], b.index_select(0, types), out=out[chunk, None])
            return out
        for kind, rows in rows_by_type(layouts):
            if isinstance(rows, slice):
                torch.mm(a[rows], b[kind], out=out[rows])
            else:
                out.index_copy_(0, rows, (gather_rows(a, rows) @ b[kind]).to(out.dtype))
        return out

    def vjp(self, ctx: Saved, grad: Tensor) -> Sequence[Tensor | None]:
        a, b = ctx.saved_tensors
        return (
            None if b is None else typed_mm(ctx.layouts, grad, b.mT),
            None if a is None else _typed_outer(ctx.layouts, a, grad),
        )


class _TypedOuter(OuterProduct):
    """out[t] = the sum of outer(a[i], b[i]) over the rows i of type t"""

    name = "typed_outer"

    def allocate(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        return a.new_empty(layouts.num_dst, a.shape[1], b.shape[1])

    def portable(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        out = self.allocate(layouts, a, b).zero_()
        size = a.shape[1] * b.shape[1]
        if _copying_is_cheaper(layouts, size):
            sums = out.to(accumulator(out.dtype))
            for chunk, types in _chunks(layouts, size):
                sums.index_add_(0, types, a[chunk, :, None].to(sums.dtype) * b[chunk, None])
            return sums.to(out.dtype)
        for kind, rows in rows_by_type(layouts):
            x, y = (t[rows] if isinstance(rows, slice) else gather_rows(t, rows) for t in (a, b))
            torch.mm(x.T, y, out=out[kind])
        return out

    def vjp(self, ctx: Saved, grad: Tensor) -> Sequence[Tensor | None]:
        a, b = ctx.saved_tensors
        return (
            None if b is None else typed_mm(ctx.layouts, b, grad.mT),
            None if a is None else typed_mm(ctx.layouts, a, grad),
        )


typed_mm = _TypedMm()
_typed_outer = _TypedOuter()
