"""Checks on the arguments that the metrics share."""

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.ops.arguments import check_tensor
from edgewise.structure.ids import as_count, as_ids, check_range

Pairs = tuple[Tensor, Tensor] | Tensor  # rows and items, as a pair or as a tensor of (2, pairs)


def positive(k: int, caller: str) -> int:
    """`k` as a Python integer of at least 1."""
    if (count := as_count(k, "k", caller)) == 0:
        raise DGLError(f"{caller}: k must be at least 1.")
    return count


def check_scores(scores: Tensor, caller: str) -> None:
    """NaN loses no comparison, so a model that diverged would seem to rank every answer first."""
    check_tensor(scores, "scores", caller)
    if scores.ndim != 2:
        raise DGLError(
            f"{caller}: scores must have the shape (queries, items), not {tuple(scores.shape)}."
        )
    if scores.numel() and scores.max().isnan():
        raise DGLError(f"{caller}: scores hold NaN, which has no rank.")


def rows_and_items(
    pairs: Pairs, matrix: Tensor, num_items: int, name: str, caller: str
) -> tuple[Tensor, Tensor]:
    """Two int64 vectors of one length, beside `matrix`, whose rows the first one names."""
    if not isinstance(pairs, (tuple, list, Tensor)) or len(pairs) != 2:
        raise DGLError(f"{caller}: {name} must be two vectors, of rows and of items.")
    rows, items = (as_ids(ids, torch.int64, matrix.device, name, caller) for ids in pairs)
    if len(rows) != len(items):
        raise DGLError(f"{caller}: {name} has {len(rows)} rows, but {len(items)} items.")
    check_range(rows, len(matrix), f"the rows of {name}", caller)
    check_range(items, num_items, f"the items of {name}", caller)
    return rows, items
