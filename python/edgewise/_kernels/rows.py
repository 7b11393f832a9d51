"""Copies some rows of a CSR or CSC on the CPU."""

from typing import Any

from torch import Tensor

from edgewise._kernels.backend import WIDE_FLOATS, context, converts_natively, core
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.op import wants_derivative


def copy_rows(
    layouts: Layouts, name: str, rows: Tensor, with_ids: bool = True
) -> tuple[Tensor, Tensor, Any]:
    """(indptr, far ends, edge ids or None) of these rows of the format `name`. They may repeat."""
    call, indptr, count = _measured(layouts, name, rows)
    out = indptr, rows.new_empty(count), rows.new_empty(count) if with_ids else None
    core.copy_rows(*call, out)
    return out


def copy_rows_with_values(
    layouts: Layouts, name: str, rows: Tensor, values: Tensor
) -> tuple[Tensor, Tensor, Tensor] | None:
    """`copy_rows` with the edges' `values` for their ids. None unless those are plain numbers."""
    if not (
        layouts.is_plain(rows, values)
        and converts_natively(rows)
        and values.dtype in WIDE_FLOATS
        and values.ndim == 1
        and values.is_contiguous()
        and not wants_derivative(values)
    ):
        return None
    call, indptr, count = _measured(layouts, name, rows)
    out = indptr, rows.new_empty(count), values.new_empty(count)
    core.copy_rows_with_values(*call, values, out)
    return out


def _measured(layouts: Layouts, name: str, rows: Tensor) -> tuple[tuple[Any, ...], Tensor, int]:
    """The arguments that both passes share, the result's indptr, and its number of edges."""
    call = context(rows), layouts.native(name), rows.contiguous()
    indptr = rows.new_empty(rows.shape[0] + 1)
    return call, indptr, core.measure_rows(*call, indptr)


def repeat_ids(ids: Tensor, indptr: Tensor, count: int) -> Tensor:
    """Each of the plain `ids` once for each edge of its row, which makes `count` in all."""
    out = ids.new_empty(count)
    core.repeat_ids(context(out), ids.contiguous(), indptr, out)
    return out
