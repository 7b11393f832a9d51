"""Sums that need no CSR or CSC, on graphs that are used too briefly to repay a sort."""

from typing import Any

from torch import Tensor

from edgewise._kernels import tracing
from edgewise._kernels.backend import TARGETS, context, core
from edgewise._kernels.layouts import GROUPED_BY, Layouts

# A batch serves one step. One thread adds so many numbers in about the time of its two sorts.
UNSORTED_TERMS_OF_A_BATCH = 1 << 19


def skips_sort(layouts: Layouts, onto: str, out: Tensor) -> bool:
    """Whether to try `sum_unsorted` for this sum, which is then counted.

    Any graph's first sum onto the sources is tried, since a sampled block sees no other.
    """
    if GROUPED_BY[onto] in layouts.formats or not out.is_cpu:
        return False
    if onto == "u" and not layouts.skipped_sort:
        layouts.skipped_sort = True
        return True
    if layouts.unsorted_terms <= 0:
        return False
    layouts.unsorted_terms -= layouts.num_edges * (out.numel() // (out.shape[0] or 1))
    return layouts.unsorted_terms >= 0


def sum_unsorted(
    layouts: Layouts, message: tuple[Any, ...], reducer: int, onto: str, outputs: tuple[Any, ...]
) -> bool:
    """Does the work of SpMM, or returns False. See `spmm_unsorted` in edgewise/spmm.h.

    The `outputs` are the result, and its scale and addend or None.
    """
    origin, how = layouts.origin, (reducer, TARGETS[onto])
    edges = layouts.stored_natively(origin)
    is_done = core.spmm_unsorted(context(outputs[0]), edges, message, how, outputs)
    if is_done and tracing.active:
        tracing.note_format(origin)
    return is_done
