"""Decides what each column of a table is, and encodes them all."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from edgewise.cli.columns import leaks, parsing
from edgewise.cli.columns.features import Category, Counts, Quantity, Text
from edgewise.cli.model_file import Stored
from edgewise.cli.splits import is_split
from edgewise.data._tables import cells, is_unnamed
from edgewise.errors import DGLError

if TYPE_CHECKING:
    from edgewise.cli.settings import Settings
    from edgewise.data._tables import Table

Feature = Quantity | Category | Text | Counts
_KINDS = {kind.__name__: kind for kind in (Quantity, Category, Text, Counts)}
_ADVICE = " Correct it, or give the column to --categorical, --text or --ignore."
_MOST_CATEGORIES = 64  # More are kept as a sparse matrix, as words are.
_FEWEST_COUNTS = 100
_LARGEST = 1e100  # Its square can still be summed.
_SHOWN = 30


class Encoded(NamedTuple):
    """The features of a table's rows, as float32."""

    dense: np.ndarray  # numbers, dates and categories
    words: scipy.sparse.csr_array  # text and counts; each column's part of a row has length 1


@dataclass
class Columns:
    """The `features` that a table's columns give."""

    features: list[Feature] = field(default_factory=list)
    text_names: list[str] = field(default_factory=list)  # the columns to read as text
    notes: list[str] = field(default_factory=list)  # lines that say what was used, and what not

    @classmethod
    def fit(
        cls,
        table: "Table",
        values: pd.DataFrame,
        train: np.ndarray,
        settings: "Settings",
        y: np.ndarray | None = None,
    ) -> "Columns":
        """Learn from the training rows how to encode each column.

        Args:
            table: The file.
            values: Its columns, without the ids. `--categorical` and `--text` ones hold text.
            train: The mask of the training rows.
            settings: Its `--label`, `--split` and `--ignore` are no features. `--categorical`,
                `--text` and `--keep` are honoured for the columns that this table has.
            y: The labels, if the rows have any, to recognise copies of them.
        """
        codes, texts, kept = (settings.columns(table, f) for f in ("categorical", "text", "keep"))
        if both := codes & texts:
            raise DGLError(f"{min(both)!r} cannot be both --categorical and --text.")
        others = settings.columns(table, "label", "ignore", "split")
        check = None if y is None else leaks.LabelCheck(y[train])
        unlabelled = np.zeros_like(train) if y is None else np.isnan(y).all(1)
        fitter, suspects = _Fitter(train, unlabelled), []
        left_out: dict[str, list[str]] = defaultdict(list)
        for name, column in values.items():
            if name in others or (is_unnamed(name) and name not in kept):
                continue
            numbers = None if name in codes | texts else _numbers(table, column)
            plain = _comparable(column, numbers)
            is_vouched_for = name in kept | codes | texts
            if name not in kept:
                if is_split(column):
                    left_out["being a split"].append(name)
                    continue
                if check and check.is_copy(plain[train]):
                    left_out["being a copy of the label"].append(name)
                    continue
                if not is_vouched_for and _is_identifier(column, plain, numbers):
                    left_out["being an identifier"].append(name)
                    continue
                if check and (
                    check.gives_away(plain[train])
                    or (numbers is not None and check.is_among(numbers[train]))
                ):
                    suspects.append(name)
            is_code = name in codes or (not is_vouched_for and _holds_codes(plain))
            fitter.add(column, None if is_code else numbers, is_code, name in texts)

        columns = cls(fitter.finish())
        for text in (f for f in columns.features if isinstance(f, Text)):
            is_unchecked = text.name not in kept and text.name not in suspects
            if (
                check
                and is_unchecked
                and check.is_among(text.encode(table, values[text.name][train]))
            ):
                suspects.append(text.name)
        columns.text_names = [name for name in columns.names if cells.is_text(values[name])]
        columns.notes = [f"Features: {_listed([*map(str, columns.features)]) or 'none'}"]
        for reason, names in left_out.items():
            columns.notes.append(
                f"No feature, {reason} (see --keep): {_listed([*map(repr, names)])}"
            )
        if useless := _listed([*map(repr, fitter.useless)]):
            columns.notes.append(f"No feature, being all alike or never repeating: {useless}")
        columns.notes += map(leaks.telling_note, suspects)
        return columns

    @property
    def names(self) -> list[str]:
        """The columns that `encode` needs."""
        return [n for f in self.features for n in (f.names if isinstance(f, Counts) else [f.name])]

    def encode(self, table: "Table | None", values: pd.DataFrame) -> Encoded:
        """The features of each row of `values`, from `table`, which only features need."""
        dense = [np.zeros((len(values), 0), np.float32)]
        words = [scipy.sparse.csr_array((len(values), 0), dtype=np.float32)]
        for feature in self.features:
            assert table is not None
            if isinstance(feature, Counts):
                columns = [values[table.require(name)] for name in feature.names]
                fullness, counts = feature.encode(table, columns)
                dense.append(fullness)
                words.append(counts)
            else:
                block = feature.encode(table, values[table.require(feature.name)])
                (words if isinstance(feature, Text) else dense).append(block)
        sparse = scipy.sparse.csr_array(scipy.sparse.hstack(words), dtype=np.float32)
        return Encoded(np.hstack(dense).astype(np.float32), sparse)

    def stored(self) -> Stored:
        """What `load` makes this encoder from."""
        features = [{"kind": type(f).__name__, **asdict(f)} for f in self.features]
        return Stored({"features": features, "text_names": self.text_names})

    @classmethod
    def load(cls, stored: Stored) -> "Columns":
        """The encoder that was `stored`."""
        features = map(dict, stored.settings["features"])
        return cls([_KINDS[f.pop("kind")](**f) for f in features], stored.settings["text_names"])


class _Fitter:
    """Fits one column after another. Whether some are counts shows only when all were seen."""

    def __init__(self, train: np.ndarray, unlabelled: np.ndarray) -> None:
        self._train, self._unlabelled = train, unlabelled
        self._features: dict[str, Feature | None] = {}
        self._mostly_zero: dict[str, np.ndarray] = {}
        self.useless: list[str] = []

    def add(
        self, column: pd.Series, numbers: np.ndarray | None, is_code: bool, is_text: bool
    ) -> None:
        name = str(column.name)
        if numbers is None:
            if is_text or not _has_few_values(column[self._train], is_code):
                # Where few rows have a label, most words occur only in the others.
                seen = self._train | self._unlabelled
                self._features[name] = Text.fit(column[seen], self._train[seen], is_code)
            else:
                self._features[name] = Category.fit(column[self._train])
            return
        numbers, order = numbers[self._train], parsing.date_order(column)
        if not order and (numbers >= 0).all() and (numbers > 0).mean() <= 0.5:
            self._features[name], self._mostly_zero[name] = None, numbers
        else:
            self._features[name] = Quantity.fit(name, numbers, order)

    def finish(self) -> list[Feature]:
        blocks = self._mostly_zero
        width = sum(block.shape[1] for block in blocks.values())
        filled = sum(map(np.count_nonzero, blocks.values()))
        counts: list[Feature] = []
        if width >= _FEWEST_COUNTS and 0 < filled <= 0.2 * width * self._train.sum():
            counts = [Counts.fit(blocks)]
            self._features = {name: f for name, f in self._features.items() if name not in blocks}
        else:
            self._features |= {name: Quantity.fit(name, b, None) for name, b in blocks.items()}
        self.useless = [name for name, feature in self._features.items() if feature is None]
        return [*filter(None, self._features.values()), *counts]


def _numbers(table: "Table", column: pd.Series) -> np.ndarray | None:
    """None if the column holds text."""
    if order := parsing.date_order(column):
        return parsing.read_dates(table, column, order)
    if not parsing.holds_numbers(column):
        return None
    numbers = parsing.read_numbers(table, column, _ADVICE)
    if (huge := (np.abs(numbers) > _LARGEST).any(1)).any():
        row = column.index[huge.argmax()]
        raise cells.bad_cell(table.source, column, row, "is too large to learn from.")
    return numbers


def _comparable(column: pd.Series, numbers: np.ndarray | None) -> pd.Series:
    """The column with equal values equal, and NaN for none."""
    if numbers is not None and numbers.shape[1] == 1:
        return pd.Series(numbers[:, 0], column.index, name=column.name)
    texts = cells.canonical(column).astype(object)
    return texts.where(texts != "")


def _is_identifier(column: pd.Series, plain: pd.Series, numbers: np.ndarray | None) -> bool:
    is_vector = numbers is not None and numbers.shape[1] > 1
    return not is_vector and leaks.is_identifier(plain) and not parsing.date_order(column)


def _holds_codes(plain: pd.Series) -> bool:
    """A shop's id says which shop it is, and not how much of anything."""
    if not leaks.is_named_like_an_id(plain):
        return False
    filled = plain.dropna()
    return not (filled.str.contains(r"[\s,;|]") if cells.is_text(plain) else filled % 1 != 0).any()


def _has_few_values(column: pd.Series, is_code: bool) -> bool:
    texts = cells.canonical(column)
    counts = texts[texts != ""].value_counts()
    repeated = counts[counts > 1]
    if is_code:
        return len(repeated) <= _MOST_CATEGORIES
    return len(counts) <= _MOST_CATEGORIES and repeated.sum() >= 0.75 * counts.sum()


def _listed(items: list[str]) -> str:
    more = f", and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else ""
    return ", ".join(items[:_SHOWN]) + more
