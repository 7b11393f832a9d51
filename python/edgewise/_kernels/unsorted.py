"""The first sum onto the sources, which needs no CSR. A sampled block sees no other."""

from typing import Any

from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.layouts import Layouts


def may_skip_sort(layouts: Layouts) -> bool:
    """Whether no sum has gone onto the sources yet. After one, a sort is likely to pay."""
    return not (layouts.skipped_sort or "csr" in layouts.formats or layouts.device.type != "cpu")


def sum_unsorted(
    layouts: Layouts, message: tuple[Any, ...], out: Tensor, scale: Tensor | None = None
) -> bool:
    """Fills `out` as SpMM would, or returns False. See `spmm_unsorted` in edgewise/spmm.h."""
    layouts.skipped_sort = True
    return core.spmm_unsorted(context(out), layouts.native(layouts.origin), message, (out, scale))
