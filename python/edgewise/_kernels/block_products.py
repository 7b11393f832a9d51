"""Products of rows with the block-diagonal matrix of their type, from the blocks alone.

As in `typed_products`, the rows are a relation's edges and the types are its destinations.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.huge_pages import advise_huge_pages
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.op import Saved
from edgewise._kernels.typed_products import OuterProduct, RowProduct, rows_by_type


class _BlockMm(RowProduct):
    """out[i, k] = a[i, k] @ b[type of i, k]"""

    name = "block_mm"

    def allocate(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        return a.new_empty(*a.shape[:2], b.shape[3])

    def portable(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        out = self.allocate(layouts, a, b)
        advise_huge_pages(out)
        for kind, rows in rows_by_type(layouts):
            by_block = a[rows].transpose(0, 1)
            if isinstance(rows, slice):
                torch.bmm(by_block, b[kind], out=out[rows].transpose(0, 1))
            else:
                out[rows] = torch.bmm(by_block, b[kind]).transpose(0, 1).to(out.dtype)
        return out

    def vjp(self, ctx: Saved, grad: Tensor) -> Sequence[Tensor | None]:
        a, b = ctx.saved_tensors
        return (
            None if b is None else block_mm(ctx.layouts, grad, b.mT),
            None if a is None else block_outer(ctx.layouts, a, grad),
        )


class _BlockOuter(OuterProduct):
    """out[t, k] = the sum of outer(a[i, k], b[i, k]) over the rows i of type t"""

    name = "block_outer"

    def allocate(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        return a.new_empty(layouts.num_dst, *a.shape[1:], b.shape[2])

    def portable(self, layouts: Layouts, a: Tensor, b: Tensor) -> Tensor:
        out = self.allocate(layouts, a, b).zero_()
        for kind, rows in rows_by_type(layouts):
            torch.bmm(a[rows].permute(1, 2, 0), b[rows].transpose(0, 1), out=out[kind])
        return out

    def vjp(self, ctx: Saved, grad: Tensor) -> Sequence[Tensor | None]:
        a, b = ctx.saved_tensors
        return (
            None if b is None else block_mm(ctx.layouts, b, grad.mT),
            None if a is None else block_mm(ctx.layouts, a, grad),
        )


block_mm = _BlockMm()
block_outer = _BlockOuter()
