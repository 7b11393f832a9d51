"""Checks of id arrays, made once where they enter."""

from typing import TypeGuard

import torch
from torch import Tensor

from edgewise._kernels.backend import core
from edgewise._kernels.devices import is_capturing
from edgewise._kernels.facts import are_known_below, note_bound
from edgewise._kernels.refusals import check_traceable, forbid_tracing
from edgewise._kernels.torch_private import is_plain, is_tracing
from edgewise.errors import DGLError

# With more, torch's threads and vectors make up for what its calls cost.
_FEW_IDS = 1 << 14


def id_bound(ids: Tensor, name: str, caller: str) -> int:
    """Return one more than the largest id, or 0 if there is none. Refuses negative ids."""
    if ids.numel() == 0:
        return 0
    if _are_few_plain_ids(ids):
        low, high = core.id_extremes(ids)
    elif not ids.is_cuda:
        forbid_tracing()
        low, high = map(int, torch.aminmax(ids))
    elif is_capturing(ids.device):
        raise DGLError(
            f"{caller}: {name} cannot be checked while a CUDA graph is captured. "
            "Run the step once before, with the same tensor."
        )
    else:
        forbid_tracing()
        low, high = map(int, torch.stack(torch.aminmax(ids)).tolist())  # in one wait
    if low < 0:
        raise DGLError(f"{caller}: {name} holds the negative id {low}.")
    note_bound(ids, high + 1)
    return high + 1


def _are_few_plain_ids(ids: Tensor) -> bool:
    return (
        is_plain(ids)
        and ids.is_cpu
        and ids.numel() <= _FEW_IDS
        and ids.dtype in (torch.int32, torch.int64)
        and ids.is_contiguous()
    )


def are_few_good_ids(ids: object, idtype: torch.dtype, count: int) -> TypeGuard[Tensor]:
    """Whether this is a short vector of `idtype` on the CPU, with ids from 0 to `count` - 1."""
    if not (
        type(ids) is Tensor and _are_few_plain_ids(ids) and ids.dtype == idtype and ids.ndim == 1
    ):
        return False
    low, high = core.id_extremes(ids) if ids.shape[0] else (0, -1)
    return low >= 0 and high < count


def check_range(ids: Tensor, count: int, name: str, caller: str) -> None:
    """Refuse ids outside 0 to `count` - 1."""
    if is_tracing():
        check_traceable()
        return
    if are_known_below(ids, count):
        return
    if (bound := id_bound(ids, name, caller)) > count:
        raise DGLError(
            f"{caller}: {name} holds the id {bound - 1}, which is out of range: "
            f"ids must be less than {count}."
        )


def check_indptr(indptr: Tensor, rows: int, edges: int, caller: str) -> None:
    if len(indptr) != rows + 1:
        raise DGLError(
            f"{caller}: indptr has length {len(indptr)}, but {rows} rows need {rows + 1}."
        )
    if indptr[0] != 0 or indptr[-1] != edges:
        raise DGLError(
            f"{caller}: indptr must run from 0 to the number of entries, {edges}, "
            f"but runs from {int(indptr[0])} to {int(indptr[-1])}."
        )
    falls = indptr[1:] < indptr[:-1]
    if falls.any():
        raise DGLError(f"{caller}: indptr decreases after row {int(falls.nonzero()[0])}.")


def check_edge_ids(edge_ids: Tensor, edges: int, caller: str) -> None:
    if len(edge_ids) != edges:
        raise DGLError(
            f"{caller}: there are {edges} edges, but their ids have length {len(edge_ids)}."
        )
    check_range(edge_ids, edges, "edge_ids", caller)
    missing = torch.ones_like(edge_ids, dtype=torch.bool).index_fill(0, edge_ids.long(), False)
    if missing.any():
        raise DGLError(
            f"{caller}: the edge ids must be a permutation of 0 to {edges - 1}, "
            f"but {int(missing.nonzero()[0])} is missing."
        )
