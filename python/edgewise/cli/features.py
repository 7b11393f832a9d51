"""Turns the columns of a node table into features, in the same way for training and predicting."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from edgewise.cli.node_table import NodeTable
from edgewise.data._tables import cells
from edgewise.errors import DGLError

_MOST_CATEGORIES = 256
_FURTHEST = 10  # standard deviations: one outlier must not drown the rest
_OTHER_USES = " Correct it, or give the column to --categorical or --ignore."
# A sign after a digit makes a date or a telephone number.
_VECTOR = r"(?s)(?!.*\d[-+])[\[(]?\s*[-+.\d][-+.\deE]*[\s,][-+.,\deE\s]*[\])]?"


@dataclass
class Feature:
    """A column of numbers or vectors, less `mean` and over `scale`, or one of `categories`."""

    name: str
    mean: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    marks_missing: bool = False  # with one more feature
    categories: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.mean) + self.marks_missing + len(self.categories)

    def __str__(self) -> str:
        if self.categories:
            return f"{self.name!r} ({len(self.categories)} categories)"
        kind = "number" if len(self.mean) == 1 else f"{len(self.mean)} numbers"
        return f"{self.name!r} ({kind}{', some missing' * self.marks_missing})"


def fit(table: NodeTable, name: str, categorical: bool) -> Feature | None:
    """None if there is nothing to learn from the column, as with names."""
    numbers = None if categorical else _numbers(table, table.values[name], or_categories=True)
    if numbers is None:
        texts = cells.texts(table.values[name])
        counts = texts[texts != ""].value_counts().sort_index()
        kept = counts[counts > 1].sort_values(ascending=False, kind="stable")[:_MOST_CATEGORIES]
        common = categorical or 2 * kept.sum() >= counts.sum()
        varies = len(kept) > 0 and kept.iloc[0] < len(table.ids)
        return Feature(name, categories=kept.index.tolist()) if common and varies else None
    frame = pd.DataFrame(numbers)
    with np.errstate(all="ignore"):
        mean, scale = frame.mean().fillna(0), frame.std(ddof=0).fillna(0)
    if not np.isfinite([mean, scale]).all():
        row = table.values.index[frame.abs().max(axis=1).argmax()]
        raise cells.bad_cell(table.source, table.values[name], row, "is too large to learn from.")
    missing = frame.isna().any(axis=1)
    if not scale.any() and missing.nunique() == 1:
        return None
    return Feature(name, mean.tolist(), scale.replace(0, 1).tolist(), bool(missing.any()))


def encode(table: NodeTable | None, features: Sequence[Feature], num_nodes: int) -> Tensor:
    """A row for each node. Those past the table's end have every value missing."""
    widths = [feature.width for feature in features]
    x = torch.zeros(num_nodes, sum(widths))
    for feature, block in zip(features, x.split(widths, 1) if widths else (), strict=True):
        assert table is not None
        column = table.values[table.require(feature.name)]
        if feature.categories:
            found = pd.Index(feature.categories, dtype=object).get_indexer(cells.texts(column))
            block[np.flatnonzero(found >= 0), found[found >= 0]] = 1
            continue
        numbers = _numbers(table, column, or_categories=False)
        assert numbers is not None
        if numbers.shape[1] != len(feature.mean) and not np.isnan(numbers).all():
            problem = f"is not the {len(feature.mean)} number(s) that the model learnt from."
            raise cells.bad_cell(table.source, column, column.first_valid_index(), problem)
        scaled = torch.from_numpy((numbers - feature.mean) / feature.scale)
        block[: len(column), : len(feature.mean)] = scaled.nan_to_num().clamp(-_FURTHEST, _FURTHEST)
        if feature.marks_missing:
            block[:, -1] = 1
            block[: len(column), -1] = scaled.isnan().any(1)
    return x


def _numbers(table: NodeTable, column: pd.Series, or_categories: bool) -> np.ndarray | None:
    """A row of numbers for each cell, with NaN where they are missing."""
    bare = column
    if cells.is_text(column):
        units = r"(?:^|(?<=^-))[$€£¥]\s*(?=-?\d)|(?<=\d)\s*[$€£¥%]$"
        bare = cells.texts(column).astype("string").str.replace(units, "", regex=True)
        bare = bare.str.lower().map({"true": "1", "false": "0"}).astype("string").fillna(bare)
    if (scalars := table.numbers(bare)) is not None:
        numbers = scalars.to_numpy(np.float64, na_value=np.nan)[:, None]
    else:
        filled = cells.filled(bare)
        is_scalar = filled.map({cell: bool(cells.marks(cell)) for cell in filled.unique()})
        is_vector = ~is_scalar & filled.str.fullmatch(_VECTOR)
        if 2 * is_vector.sum() > len(filled):
            try:
                vectors = cells.vectors(table.source, filled).reshape(len(filled), -1)
            except DGLError as error:
                raise DGLError(f"{error}{_OTHER_USES * or_categories}") from None
            numbers = np.full((len(column), vectors.shape[1]), np.nan)
            numbers[column.index.get_indexer(filled.index)] = vectors
        elif or_categories and 2 * is_scalar.sum() <= len(filled):
            return None
        else:
            raise _not_a_number(table, column, filled, or_categories)
    if (infinite := np.isinf(numbers).any(1)).any():
        row = column.index[infinite.argmax()]
        raise cells.bad_cell(table.source, column, row, "is infinite. Leave it empty, or cap it.")
    return numbers


def _not_a_number(
    table: NodeTable, column: pd.Series, filled: pd.Series, or_categories: bool
) -> Exception:
    fitting = max((filled.map(lambda c, m=mark: m in cells.marks(c)) for mark in ".,"), key=sum)
    problem = f"is not a number like the others.{_OTHER_USES * or_categories}"
    return cells.bad_cell(table.source, column, fitting.idxmin(), problem)
