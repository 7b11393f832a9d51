"""Classes from a column of labels, and the split of the labelled nodes."""

import unicodedata
from collections.abc import Collection

import pandas as pd
import torch
from torch import Tensor

from edgewise.data._tables import cells
from edgewise.errors import DGLError

SPLITS = ("train", "val", "test")
_TURNS = torch.tensor([0, 1, 2, 0, 0])
_MOST_CLASSES = 1000
_CLASSES_SHOWN = 12


def read_labels(
    source: str, column: pd.Series, unlabelled: Collection[str], num_nodes: int
) -> tuple[list[str], Tensor]:
    """The classes as typed, and each node's place among them or -1."""
    typed = cells.texts(column)
    classes = sorted({*typed.unique()} - {"", *cells.texts(pd.Series([*unlabelled]))})
    words = [name for name in classes if name.lower() not in cells.MISSING]
    if len(words) > 1 and all(map(cells.marks, words)):  # among numbers, NA is no class
        classes = words
    labels = torch.full((num_nodes,), -1)
    labels[: len(typed)] = torch.from_numpy(pd.Index(classes, dtype=object).get_indexer(typed))

    count = int((labels >= 0).sum())
    where = f"{source}: the column {column.name!r} has {len(classes):,} different label(s)"
    if len(classes) < 2:
        raise DGLError(f"{where}. A classifier needs two or more.")
    if len(classes) > _MOST_CLASSES:
        raise DGLError(f"{where}, but the limit is {_MOST_CLASSES:,}. Is it a quantity or a name?")
    if 2 * len(classes) > count or labels[labels >= 0].bincount().max() < len(SPLITS):
        raise DGLError(
            f"{where} on {count:,} nodes. To train, validate and test, classes need {len(SPLITS)} "
            "nodes or more. A quantity must be grouped into classes first."
        )
    return classes, labels


def describe_labels(classes: list[str], labels: Tensor) -> list[str]:
    """The sizes of the classes, and which of them may not be meant as one."""
    without, *counts = (labels + 1).bincount().tolist()
    shown = [f"{name!r} {count:,}" for name, count in zip(classes, counts, strict=True)]
    if len(shown) > _CLASSES_SHOWN:
        shown[_CLASSES_SHOWN:] = [f"and {len(shown) - _CLASSES_SHOWN} more"]
    notes = [f"Labels: {', '.join(shown)}; unlabelled {without:,}"]
    spellings: dict[str, str] = {}
    for name in classes:
        word = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (first := spellings.setdefault(word, name)) != name:
            notes.append(f"Note: {first!r} and {name!r} differ in spelling, and are two classes.")
        if name.lower() in cells.MISSING:
            notes.append(f"Note: {name!r} is a class. If it means no label, give --unlabelled.")
    return notes


def split(labels: Tensor, seed: int) -> dict[str, Tensor]:
    """Masks with three fifths of each class for training, and a fifth each for the other two."""
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    classes, order = labels[shuffled].sort(stable=True)
    rank = torch.arange(len(labels)) - torch.searchsorted(classes, classes)
    turn = torch.empty_like(labels).scatter_(0, shuffled[order], _TURNS[rank % len(_TURNS)])
    return {f"{name}_mask": (turn == i) & (labels >= 0) for i, name in enumerate(SPLITS)}
