"""Tells numbers, vectors and dates from text, and reads them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from edgewise.data._tables import cells, dates
from edgewise.errors import DGLError

if TYPE_CHECKING:
    from edgewise.data._tables import Table

_UNITS = r"(?:^|(?<=^-))[$€£¥]\s*(?=-?\d)|(?<=\d)\s*[$€£¥%]$"
# A sign after a digit makes a date or a telephone number.
_VECTOR = r"(?s)(?!.*\d[-+])[\[(]?\s*[-+.\d][-+.\deE]*[\s,][-+.,\deE\s]*[\])]?"
_SAMPLE = 2000
DAY = 24 * 60 * 60  # seconds


def holds_numbers(column: pd.Series) -> bool:
    """Whether most cells of `column` are numbers, or vectors of one length."""
    if not cells.is_text(column):
        return column.dtype.kind in "biuf"
    filled = cells.filled(_bare(_sample(column)))
    is_vector = _is_vector(filled)
    if is_vector.mean() > 0.1 and not filled.str.contains(r"[-.]").any():
        # Whole numbers in lists of many lengths are codes, such as those of words.
        lengths = filled.str.count(r"\d+").value_counts(normalize=True)
        if lengths.max() <= (0.8 if len(lengths) > 2 else 0.5):
            return False
    return 2 * (is_vector.sum() + _is_scalar(filled).sum()) > len(filled)


def read_numbers(table: "Table", column: pd.Series, advice: str = "") -> np.ndarray:
    """A row of numbers for each cell of a `column` of `table`, with NaN where they are missing.

    A cell that is something else is an error, which ends in `advice`.
    """
    bare = _bare(column) if cells.is_text(column) else column
    if (scalars := table.numbers(bare)) is not None:
        numbers = scalars.to_numpy(np.float64, na_value=np.nan)[:, None]
    elif 2 * _is_vector(filled := cells.filled(bare)).sum() > len(filled):
        try:
            vectors = cells.vectors(table.source, filled).reshape(len(filled), -1)
        except DGLError as error:
            raise DGLError(f"{error}{advice}") from None
        numbers = np.full((len(column), vectors.shape[1]), np.nan)
        numbers[column.index.get_indexer(filled.index)] = vectors
    else:
        typed = filled.map(cells.marks)
        row = max((typed.str.contains(mark, regex=False) for mark in ".,"), key=sum).idxmin()
        raise cells.bad_cell(table.source, column, row, f"is not a number like the others.{advice}")
    if (infinite := np.isinf(numbers).any(1)).any():
        row = column.index[infinite.argmax()]
        raise cells.bad_cell(table.source, column, row, "is infinite. Leave it empty, or cap it.")
    return numbers


def date_order(column: pd.Series) -> str | None:
    """The order "ymd", "dmy" or "mdy", if `column` holds dates that can be read in only one."""
    if not cells.is_text(column):
        return "ymd" if column.dtype.kind == "M" else None
    if not len(filled := cells.filled(column)):
        return None
    if not dates.look_like_dates(filled):
        return None
    order = dates.order_of(filled)
    return order if order and dates.seconds(filled, order).notna().all() else None


def read_dates(table: "Table", column: pd.Series, order: str) -> np.ndarray:
    """The days since 1970 in a `column` of `table`, as `read_numbers` gives them.

    `order` is what `date_order` found in the column of training.
    """
    return dates.read(table.source, column, order).to_numpy(np.float64)[:, None] / DAY


def day_and_week(days: np.ndarray) -> np.ndarray:
    """Four columns that place a column of `days` since 1970 on a day's circle and a week's."""
    angles = 2 * np.pi * np.hstack([days % 1, days / 7 % 1])
    return np.hstack([np.sin(angles), np.cos(angles)])


def _sample(column: pd.Series) -> pd.Series:
    filled = column.dropna()
    return filled.iloc[:: len(filled) // _SAMPLE + 1]


def _bare(column: pd.Series) -> pd.Series:
    """Without currency and per cent signs, and with true and false as 1 and 0."""
    bare = cells.texts(column).str.replace(_UNITS, "", regex=True)
    return bare.str.lower().map({"true": "1", "false": "0"}).astype(object).fillna(bare)


def _is_scalar(filled: pd.Series) -> pd.Series:
    return filled.map({cell: bool(cells.marks(cell)) for cell in filled.unique()}).astype(bool)


def _is_vector(filled: pd.Series) -> pd.Series:
    return ~_is_scalar(filled) & filled.astype(object).str.fullmatch(_VECTOR).astype(bool)
