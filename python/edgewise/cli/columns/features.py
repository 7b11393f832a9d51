"""The ways in which a column becomes features. None learns from validation or test rows.

Words and categories are kept as hashes, so that a model quotes no cell of its training table.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy.sparse
import scipy.special
from sklearn.preprocessing import normalize

from edgewise.cli.columns.parsing import day_and_week, read_dates, read_numbers
from edgewise.data._tables import cells

if TYPE_CHECKING:
    from edgewise.data._tables import Table

_FURTHEST = 10  # standard deviations: one outlier must not drown the rest
_QUANTILES = np.linspace(0.005, 0.995, 34)
_SKEWED = 2
_MOST_WORDS = 30_000
_PIECE = 4  # letters
_FEW_WORDS = 10


@dataclass
class Quantity:
    """Numbers, vectors or dates, less `mean` and over `scale`."""

    name: str
    mean: list[float]
    scale: list[float]
    marks_missing: bool = False  # with one more feature
    is_date: bool = False
    # A skewed number also gives its rank. These are values, and the normal scores that they get.
    knots: list[list[float]] = field(default_factory=list)
    date_order: str = "ymd"
    has_cycles: bool = False  # A date also gives its time of day, and its place in the week.

    @classmethod
    def fit(cls, name: str, numbers: np.ndarray, date_order: str | None) -> "Quantity | None":
        """From the training rows' `numbers` in the column `name`. None if those are all alike.

        With a `date_order`, they are days.
        """
        missing = np.isnan(numbers)
        count = (~missing).sum(0).clip(1)
        mean = np.nansum(numbers, 0) / count
        varies = np.fmax.reduce(numbers) > np.fmin.reduce(numbers)
        scale = np.where(varies, np.sqrt(np.nansum((numbers - mean) ** 2, 0) / count), 1)
        if not varies.any() and (missing.all() or not missing.any()):
            return None
        feature = cls(name, mean.tolist(), scale.tolist(), bool(missing.any()))
        if date_order:
            feature = replace(feature, is_date=True, date_order=date_order, has_cycles=True)
        if len(mean) == 1 and abs(np.nanmean(((numbers - mean) / scale) ** 3)) > _SKEWED:
            scores = pd.Series(scipy.special.ndtri(_QUANTILES))
            scores = scores.groupby(np.nanquantile(numbers, _QUANTILES)).mean()
            feature.knots = [scores.index.tolist(), scores.tolist()] if len(scores) > 3 else []
        return feature

    def encode(self, table: "Table", column: pd.Series) -> np.ndarray:
        """A row of features for each cell of a `column` of `table`."""
        if self.is_date:
            numbers = read_dates(table, column, self.date_order)
        else:
            numbers = read_numbers(table, column)
        check_length(table, column, numbers, len(self.mean))
        parts = [((numbers - self.mean) / self.scale).clip(-_FURTHEST, _FURTHEST)]
        if self.knots:
            parts.append(np.interp(numbers, self.knots[0], self.knots[1]))
        if self.has_cycles:
            parts.append(day_and_week(numbers))
        if self.marks_missing:
            parts.append(np.isnan(numbers).any(1, keepdims=True))
        return np.nan_to_num(np.hstack(parts)).astype(np.float32)

    def __str__(self) -> str:
        kind = "date" if self.is_date else "number"
        kind = kind if len(self.mean) == 1 else f"{len(self.mean):,} numbers"
        return f"{self.name!r} ({kind}{', some missing' * self.marks_missing})"


@dataclass
class Category:
    """A feature for each of a few values."""

    name: str
    keys: list[int]

    @classmethod
    def fit(cls, column: pd.Series) -> "Category | None":
        """From the training rows of a `column`. None if they are all alike, or all differ."""
        texts = cells.canonical(column)
        counts = texts[texts != ""].value_counts().sort_index()
        repeated = counts[counts > 1].sort_values(ascending=False, kind="stable")
        varies = len(repeated) > 0 and repeated.iloc[0] < len(column)
        return cls(str(column.name), hashes(repeated.index).tolist()) if varies else None

    def encode(self, table: "Table", column: pd.Series) -> np.ndarray:
        """A row of features for each cell of a `column` of `table`."""
        places, values = pd.factorize(cells.canonical(column))
        return (hashes(values)[places, None] == np.array(self.keys)).astype(np.float32)

    def __str__(self) -> str:
        return f"{self.name!r} ({len(self.keys)} categories)"


@dataclass
class Text:
    """The TF-IDF of each cell's terms. Those are its "words", their "pieces" too, or the "cell"."""

    name: str
    terms: str
    keys: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, column: pd.Series, train: np.ndarray, is_code: bool) -> "Text | None":
        """The terms that repeat in a `column`, if any, weighted by their rarity in `train`.

        If it `is_code`, each cell is one term.
        """
        # Names are short and seldom repeat, but pieces of them do.
        is_short = cells.texts(column).str.count(r"\w+").mean() <= _FEW_WORDS
        text = cls(str(column.name), "cell" if is_code else "pieces" if is_short else "words")
        counts, keys = text._count(column)
        rows = np.bincount(counts.indices, minlength=len(keys))
        useful = np.flatnonzero((rows > 1) & (rows < len(column)))
        kept = useful[np.lexsort((keys[useful], -rows[useful]))][:_MOST_WORDS]
        trained = np.bincount(counts[train].indices, minlength=len(keys))[kept]
        text.keys, text.weights = keys[kept].tolist(), rarity(trained, train.sum()).tolist()
        return text if len(kept) else None

    def encode(self, table: "Table", column: pd.Series) -> scipy.sparse.csr_array:
        """A row of features for each cell of a `column` of `table`."""
        counts, keys = self._count(column)
        found = pd.Index(self.keys).get_indexer(keys)
        known = np.flatnonzero(found >= 0)
        weights = np.array(self.weights, np.float32)[found[known]]
        chosen = scipy.sparse.csr_array(
            (weights, (known, found[known])), (len(keys), len(self.keys))
        )
        counts.data = 1 + np.log(counts.data)
        return normalize(counts @ chosen)

    def _count(self, column: pd.Series) -> tuple[scipy.sparse.csr_array, np.ndarray]:
        """How often each cell has each term, and the terms' hashes."""
        rows, distinct = pd.factorize(cells.canonical(column))
        lists = [self._terms(cell) for cell in distinct]
        places, terms = pd.factorize(np.array([term for each in lists for term in each], object))
        starts = np.cumsum([0, *map(len, lists)])
        entries = np.ones(len(places), np.float32), places, starts
        counts = scipy.sparse.csr_array(entries, (len(lists), len(terms)))
        counts.sum_duplicates()
        return counts[rows], hashes(terms)

    def _terms(self, cell: str) -> list[str]:
        if self.terms == "cell":
            return [cell] if cell else []
        # Chinese and Japanese have no spaces, so each of their characters counts as a word.
        words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", cell.casefold())
        if self.terms == "words":
            return words
        spaced = [f" {word} " for word in words if word.isalpha() and len(word) > _PIECE]
        return words + [f"#{w[i : i + _PIECE]}" for w in spaced for i in range(len(w) - _PIECE + 1)]

    def __str__(self) -> str:
        if self.terms == "cell":
            return f"{self.name!r} ({len(self.keys):,} categories)"
        return f"{self.name!r} (text, {len(self.keys):,} terms)"


@dataclass
class Counts:
    """Many numbers that are mostly 0, as a bag of words is. They are weighted as words are.

    Standardising them would blow up the rarest, which tell the least.
    """

    names: list[str]
    lengths: list[int]  # of each column's vectors
    weights: list[float]

    @classmethod
    def fit(cls, numbers: dict[str, np.ndarray]) -> "Counts":
        """From the training rows' `numbers`, by column."""
        counts = _sparse(numbers.values())
        rows = np.bincount(counts.indices, minlength=counts.shape[1])
        typical = np.where(rows > 0, counts.sum(0) / rows.clip(1), counts.data.mean())
        weights = rarity(rows, counts.shape[0]) / typical
        return cls([*numbers], [each.shape[1] for each in numbers.values()], weights.tolist())

    def encode(
        self, table: "Table", columns: list[pd.Series]
    ) -> tuple[np.ndarray, scipy.sparse.csr_array]:
        """What `weigh` gives for the `columns` of `table`."""

        def read(column: pd.Series, length: int) -> np.ndarray:
            numbers = read_numbers(table, column)
            check_length(table, column, numbers, length)
            return np.broadcast_to(numbers, (len(column), length))

        return self.weigh(_sparse(map(read, columns, self.lengths)))

    def weigh(self, counts: scipy.sparse.csr_array) -> tuple[np.ndarray, scipy.sparse.csr_array]:
        """How full each row of `counts` is, and the row, weighted and of length 1."""
        weighted = scipy.sparse.csr_array(counts * np.array(self.weights))
        fullness = np.log1p(np.diff(counts.indptr))[:, None] / 4
        return fullness.astype(np.float32), normalize(weighted).astype(np.float32)

    def __str__(self) -> str:
        names = self.names if len(self.names) == 1 else [self.names[0], self.names[-1]]
        return f"{' to '.join(map(repr, names))} ({len(self.weights):,} counts)"


def hashes(texts: Iterable[str]) -> np.ndarray:
    """A 64-bit number for each of `texts`. Stored models depend on these."""
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<i8")


def rarity(rows: np.ndarray, total: int) -> np.ndarray:
    """The inverse document frequency of terms that occur in so many `rows` out of `total`."""
    return 1 + np.log((1 + total) / (1 + rows))


def check_length(table: "Table", column: pd.Series, numbers: np.ndarray, length: int) -> None:
    """Raise unless the `numbers` from a `column` of `table` are vectors of that `length`."""
    if numbers.shape[1] != length and not np.isnan(numbers).all():
        problem = f"is not the {length} number(s) that the model learnt from."
        raise cells.bad_cell(table.source, column, column.first_valid_index(), problem)


def _sparse(blocks: Iterable[np.ndarray]) -> scipy.sparse.csr_array:
    parts = [scipy.sparse.csc_array(np.nan_to_num(block)) for block in blocks]
    return scipy.sparse.csr_array(scipy.sparse.hstack(parts))
