"""Checks of id arrays, made once where they enter."""

import torch
from torch import Tensor

from edgewise.errors import DGLError


def check_range(ids: Tensor, count: int, what: str, caller: str) -> None:
    """`what` is the singular, such as "source node"."""
    if not len(ids):
        return
    low, high = map(int, torch.aminmax(ids))
    if low < 0:
        raise DGLError(f"{caller}: {what} id {low} is negative.")
    if high >= count:
        raise DGLError(
            f"{caller}: {what} id {high} is out of range: the number of {what}s is {count}."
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
    check_range(edge_ids, edges, "edge", caller)
    missing = torch.ones_like(edge_ids, dtype=torch.bool).index_fill(0, edge_ids.long(), False)
    if missing.any():
        raise DGLError(
            f"{caller}: the edge ids must be a permutation of 0 to {edges - 1}, "
            f"but {int(missing.nonzero()[0])} is missing."
        )
