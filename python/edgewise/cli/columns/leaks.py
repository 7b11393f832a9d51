"""Finds the columns that a model must not learn from: identifiers and copies of the label."""

import re

import numpy as np
import pandas as pd
import scipy.sparse

from edgewise.data._tables import cells

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|guid|key|idx))$|[a-z](Id|ID)$|^(?i:id[\W_]|index$)"
)
_ENOUGH_ROWS = 20  # Fewer may be distinct, or in order, by chance.
_ENOUGH_TO_AGREE = 12
_SLACK = 0.03  # A copy may differ in this share of the rows that a constant would get wrong.


def is_named_like_an_id(column: pd.Series) -> bool:
    """Whether `column` has a name such as user_id or userId."""
    return bool(_ID_NAME.search(str(column.name)))


def is_identifier(column: pd.Series) -> bool:
    """Whether `column` numbers or names its rows, rather than describes them."""
    filled = column.dropna()
    if len(filled) < _ENOUGH_ROWS or filled.nunique() < 0.95 * len(filled):
        return False
    if cells.is_text(filled):
        is_code = cells.texts(filled).str.fullmatch(r"(?=.*\d)[\w@.:/#-]+")
        return is_named_like_an_id(column) or is_code.mean() > 0.9
    if filled.dtype.kind not in "iuf" or (filled % 1 != 0).any():
        return False
    counts_rows = len(np.unique(np.diff(np.unique(filled)))) == 1
    return is_named_like_an_id(column) or counts_rows


def telling_note(name: str) -> str:
    """A line that points out the column `name`, which is used though it may be a leak."""
    return f"Note: {name!r} alone tells the label. If it is known only afterwards, --ignore it."


class LabelCheck:
    """Compares columns with the labels `y` of the training rows."""

    def __init__(self, y: np.ndarray) -> None:
        self._y = y
        self._are_numbers = not np.isin(y[~np.isnan(y)], (0, 1)).all()
        is_one_hot = not self._are_numbers and (y.sum(1) == 1).all()
        self._whole = [y.argmax(1)] if is_one_hot else [pd.factorize(label)[0] for label in y.T]

    def is_copy(self, column: pd.Series) -> bool:
        """Whether the training rows of `column` are a label, recoded or with few changes."""
        codes, values = pd.factorize(column)
        if (codes < 0).any() and self._matches_one_label(codes < 0):  # as a date of blocking does
            return True
        if len(values) == 2 and self._matches_one_label(np.where(codes < 0, np.nan, codes)):
            return True
        if self._are_numbers and not cells.is_text(column):
            return any(_is_converted(column.to_numpy(float), label) for label in self._y.T)
        return len(values) > 2 and any(
            _tells(codes, label) and _tells(label, codes) for label in self._whole
        )

    def gives_away(self, column: pd.Series) -> bool:
        """Whether the training rows of `column` alone tell a label, as a finer class would."""
        codes, values = pd.factorize(column)
        if self._are_numbers and not cells.is_text(column):
            return any(abs(_correlation(column.to_numpy(float), y)) > 0.999 for y in self._y.T)
        if self._are_numbers or len(values) < 2:
            return False
        if 4 * len(values) <= len(codes):
            return any(_tells(codes, label) for label in self._whole)
        if cells.is_text(column) or len(codes) < _ENOUGH_ROWS:
            return False
        order = column.to_numpy(float).argsort()  # A score, from which the label was cut.
        changes = [(np.diff(label[order]) != 0).sum() for label in self._whole]
        return any(0 < n < len({*label}) for n, label in zip(changes, self._whole, strict=True))

    def is_among(self, features: np.ndarray | scipy.sparse.csr_array) -> bool:
        """Whether one of the training rows' `features` is set just where a label holds."""
        if self._are_numbers or len(self._y) < _ENOUGH_TO_AGREE:
            return False
        is_set = scipy.sparse.csr_array(features != 0, dtype=np.float32)
        agreeing = (is_set.T @ scipy.sparse.csr_array(self._y == 1, dtype=np.float32)).tocoo()
        holds = np.nansum(self._y, 0)[agreeing.col]
        wrong = is_set.sum(0)[agreeing.row] + holds - 2 * agreeing.data
        rarer = np.minimum(holds, len(self._y) - holds)
        return bool(((wrong <= _SLACK * rarer) & (rarer >= _ENOUGH_TO_AGREE)).any())

    def _matches_one_label(self, truth: np.ndarray) -> bool:
        if self._are_numbers:
            return False
        differs = np.abs(self._y - truth[:, None].astype(np.float32))
        rows, wrong = (~np.isnan(differs)).sum(0), np.nansum(differs, 0)
        holds = np.where(np.isnan(differs), 0, self._y).sum(0)
        rarer = np.minimum(holds, rows - holds)
        matches = np.minimum(wrong, rows - wrong) <= _SLACK * rarer
        return bool((matches & (rows >= _ENOUGH_TO_AGREE) & (rarer > 2)).any())


def _tells(given: np.ndarray, wanted: np.ndarray) -> bool:
    """Whether each code in `given` nearly always comes with one code in `wanted`. -1 is none."""
    known = (given >= 0) & (wanted >= 0)
    given, wanted = given[known], wanted[known]
    if len(given) < _ENOUGH_TO_AGREE or 2 * len(np.unique(given)) > len(given):
        return False
    pairs, counts = np.unique(given * (wanted.max() + 1) + wanted, return_counts=True)
    right = np.zeros(given.max() + 1, int)
    np.maximum.at(right, pairs // (wanted.max() + 1), counts)
    by_constant = len(wanted) - np.bincount(wanted).max()
    return bool(by_constant > 2 and len(given) - right.sum() <= _SLACK * by_constant)


def _is_converted(numbers: np.ndarray, label: np.ndarray) -> bool:
    """Whether `numbers` are `label` in other units, rounded, or as its logarithm."""
    known = ~np.isnan(numbers + label)
    numbers, label = numbers[known], label[known]
    if len(label) < _ENOUGH_ROWS or len(np.unique(numbers)) < 3:
        return False
    if (numbers != label).sum() <= _SLACK * (label != np.median(label)).sum():
        return True
    correlation = _correlation(numbers, label)
    rising = numbers * np.sign(correlation)
    return abs(correlation) > 0.99 and bool(
        (np.diff(rising[np.lexsort((rising, label))]) >= 0).all()
    )


def _correlation(numbers: np.ndarray, label: np.ndarray) -> float:
    both = pd.DataFrame({"numbers": numbers, "label": label})
    return float(both.corr("spearman", _ENOUGH_ROWS).iloc[0, 1])
