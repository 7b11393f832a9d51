"""Finds a rank's share of an optimizer's state in the files that any number of ranks saved."""

import os
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from edgewise.errors import DGLError

State = dict[str, Any]


def read_state(stem: str, rank: int, keys: list[str]) -> State:
    """The state of the rows that `keys` name, each as "TABLE rows FIRST to END".

    Args:
        stem: The files' name, without "_RANK".
        rank: This rank, whose own file is enough if the ranks are as they were.
        keys: The rows that this rank holds of each table.
    """
    if os.path.exists(f"{stem}_{rank}"):
        own = _read(stem, rank)
        if all(key in own["state"] for key in keys):
            return own
    return {**_read(stem, 0), "state": {key: _gathered(stem, key) for key in keys}}


def _gathered(stem: str, key: str) -> dict[str, Tensor]:
    table, first, end = _parsed(key)
    pieces = []
    for start, stop, parts in _runs(stem, table):
        rows = slice(max(first - start, 0), max(end - start, 0))
        pieces.append({name: part[rows] for name, part in parts.items()})
        if stop >= end:
            return {name: torch.cat([piece[name] for piece in pieces]) for name in parts}
    raise DGLError(f"The optimizer's files {stem}_0, {stem}_1 and so on lack {key}.")


def _runs(stem: str, table: str) -> Iterator[tuple[int, int, dict[str, Tensor]]]:
    """(first row, end, state) for the saved runs of a table's rows, from row 0 without a gap."""
    covered = rank = 0
    while os.path.exists(f"{stem}_{rank}"):
        for key, parts in _read(stem, rank)["state"].items():
            name, start, stop = _parsed(key)
            if name == table and start == covered:
                covered = stop
                yield start, stop, parts
        rank += 1


def _parsed(key: str) -> tuple[str, int, int]:
    table, _, first, _, end = key.rsplit(" ", 4)
    return table, int(first), int(end)


def _read(stem: str, rank: int) -> State:
    return torch.load(f"{stem}_{rank}", weights_only=True, mmap=True)
