"""Copies some rows of a CSR or CSC on the CPU."""

from typing import Any

from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.layouts import Layouts


def copy_rows(
    layouts: Layouts, name: str, rows: Tensor, with_ids: bool = True
) -> tuple[Tensor, Tensor, Any]:
    """(indptr, far ends, edge ids or None) of these rows of the format `name`. They may repeat."""
    call = context(rows), layouts.native(name), rows.contiguous()
    indptr = rows.new_empty(rows.shape[0] + 1)
    count = core.measure_rows(*call, indptr)
    out = indptr, rows.new_empty(count), rows.new_empty(count) if with_ids else None
    core.copy_rows(*call, out)
    return out


def repeat_ids(ids: Tensor, indptr: Tensor, count: int) -> Tensor:
    """Each of the plain `ids` once for each edge of its row, which makes `count` in all."""
    out = ids.new_empty(count)
    core.repeat_ids(context(out), ids.contiguous(), indptr, out)
    return out
