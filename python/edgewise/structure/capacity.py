"""Refuses results that cannot fit in memory, before time is spent on them."""

import os
from typing import NamedTuple

import numpy as np
import torch

from edgewise._kernels.refusals import run_uncompiled
from edgewise.errors import DGLError

_SAMPLED_ROWS = 63


class Rows(NamedTuple):
    """Where a CSR matrix has entries."""

    indptr: np.ndarray
    indices: np.ndarray


def total_memory(device: torch.device) -> int:
    """The bytes of memory that `device` has, in use or not."""
    run_uncompiled()
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def check_room(count: float, item_bytes: int, what: str, device: torch.device, caller: str) -> None:
    """Refuse a result that is larger than all the memory of a device.

    Args:
        count: About how many items the result has.
        item_bytes: The size of one.
        what: The items' name, such as "edges".
        device: Where the result would be.
        caller: The function's name, for errors.
    """
    if (needed := count * item_bytes) > (memory := total_memory(device)):
        raise DGLError(
            f"{caller}: the result would have about {count:.3g} {what} and take "
            f"{needed / 2**30:,.0f} GiB, but the memory of {device} is {memory / 2**30:,.0f} GiB. "
            "Work on a part of the input at a time."
        )


def check_product_room(
    left: Rows, right: Rows, width: int, item_bytes: int, device: torch.device, caller: str
) -> None:
    """Refuse a sparse product whose entries are larger than all the memory of a device.

    Args:
        left: The first factor.
        right: The second.
        width: The number of its columns.
        item_bytes: The size of one entry of the result.
        device: Where the result would be.
        caller: The function's name, for errors.
    """
    met = np.diff(right.indptr)[left.indices]
    products = np.concatenate([[0], met.cumsum(dtype=np.float64)])
    bounds = np.minimum(np.diff(products[left.indptr]), width)
    if (bound := bounds.sum()) * item_bytes <= total_memory(device):
        return
    # Products that land on one entry cannot be told from the degrees. So some rows are counted,
    # each drawn in proportion to its bound. A few odd ones cannot move the median.
    marks = (np.arange(_SAMPLED_ROWS) + 0.5) * (bound / _SAMPLED_ROWS)
    rows, repeats = np.unique(np.searchsorted(bounds.cumsum(), marks), return_counts=True)
    shares = [_entries_in_row(left, right, row, width) / bounds[row] for row in rows]
    count = float(bound * np.median(np.repeat(shares, repeats)))
    check_room(count, item_bytes, "entries", device, caller)


def _entries_in_row(left: Rows, right: Rows, row: int, width: int) -> int:
    met = np.unique(left.indices[left.indptr[row] : left.indptr[row + 1]])
    starts = right.indptr[met]
    lengths = right.indptr[met + 1] - starts
    places = np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)
    is_reached = np.zeros(width, bool)
    is_reached[right.indices[places]] = True
    return int(np.count_nonzero(is_reached))
