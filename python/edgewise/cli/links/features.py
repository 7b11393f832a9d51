"""A table's columns as short vectors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from sklearn.linear_model import ridge_regression
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from edgewise.cli.columns import Columns
from edgewise.cli.model_file import Stored
from edgewise.cli.targets.target import mean_label
from edgewise.data._tables import Table

_FOLDS = 5
_MOST_GUESSES = 12
_MOST_ROWS = 100_000  # that a regression on words learns from


@dataclass
class Vectoriser:
    """Encodes `columns`, and turns their numbers and their words into fewer by these matrices."""

    columns: Columns
    of_numbers: np.ndarray
    of_words: np.ndarray

    @classmethod
    def fit(
        cls, columns: Columns, table: Table, values: pd.DataFrame, width: int, intact: int = 0
    ) -> "Vectoriser":
        """Learn from the training rows which directions to keep.

        Args:
            columns: The encoder.
            table: The file.
            values: Its training rows.
            width: So many of the strongest directions of the numbers are kept, and of the words.
            intact: Besides, so many numbers stay as they are, from the columns that give the
                fewest. Trees cannot find a threshold in one column once it is mixed with others.
        """
        dense, words = columns.encode(table, values)
        empty_row = values[:0].reindex([0])
        sizes = [Columns([f]).encode(table, empty_row).dense.shape[1] for f in columns.features]
        order = np.argsort(sizes, kind="stable")
        is_intact = np.repeat((np.cumsum(np.sort(sizes)) <= intact)[order.argsort()], sizes)
        count, mixed = is_intact.sum(), _strongest_directions(dense[:, ~is_intact], width)
        of_numbers = np.zeros((len(is_intact), count + mixed.shape[1]), np.float32)
        of_numbers[is_intact, np.arange(count)] = 1
        of_numbers[~is_intact, count:] = mixed
        return cls(columns, of_numbers, _strongest_directions(words, width))

    def learn_words(
        self, table: Table, values: pd.DataFrame, labels: np.ndarray, groups: Tensor
    ) -> Tensor:
        """Make each vector end in what a ridge regression on all the words says of its label.

        The words that tell a label are seldom those of the strongest directions.

        Args:
            table: The file.
            values: Its training rows.
            labels: Theirs, with NaN for none.
            groups: A number for each row, from 0. Copies of a row share it.

        Returns:
            The ends of these rows' vectors, from regressions that did not see their groups.
        """
        if not len(self.of_words):
            return torch.zeros(len(values), 0)
        words, wanted = self.columns.encode(table, values).words, labels - mean_label(labels)
        wanted = np.nan_to_num(wanted)
        wanted = wanted @ _strongest_directions(wanted, _MOST_GUESSES)
        order = torch.randperm(len(values)).numpy()

        def weights(rows: np.ndarray) -> np.ndarray:
            rows = rows[:_MOST_ROWS]
            found = ridge_regression(words[rows], wanted[rows], 1.0, solver="lsqr")
            return found.reshape(wanted.shape[1], -1).T.astype(np.float32)

        folds, guesses = (order % _FOLDS)[groups.numpy()], np.zeros(wanted.shape, np.float32)
        for fold in np.unique(folds):
            if len(others := order[folds[order] != fold]):
                guesses[folds == fold] = words[folds == fold] @ weights(others)
        self.of_words = np.hstack([self.of_words, weights(order)])
        return torch.from_numpy(guesses)

    @property
    def width(self) -> int:
        """The length of a vector."""
        return self.of_numbers.shape[1] + self.of_words.shape[1]

    def __call__(self, table: Table, values: pd.DataFrame) -> Tensor:
        """A vector for each row of `values`, which were read from `table`."""
        dense, words = self.columns.encode(table, values)
        # Each standardised number is about 1, and so are all of a text's words together.
        numbers = dense @ self.of_numbers / max(self.of_numbers.shape[1], 1) ** 0.5
        return torch.from_numpy(np.hstack([numbers, words @ self.of_words])).float()

    def stored(self) -> Stored:
        """What `load` makes this from."""
        stored = Stored({}, {"of_numbers": self.of_numbers, "of_words": self.of_words})
        stored.put("columns", self.columns.stored())
        return stored

    @classmethod
    def load(cls, stored: Stored) -> "Vectoriser":
        """The one that was `stored`."""
        matrices = stored.arrays["of_numbers"], stored.arrays["of_words"]
        return cls(Columns.load(stored.part("columns")), *matrices)


def _strongest_directions(x: np.ndarray | scipy.sparse.csr_array, width: int) -> np.ndarray:
    if x.shape[1] <= width:
        return np.eye(x.shape[1], dtype=np.float32)
    return randomized_svd(x, min(width, x.shape[0]), n_iter=3, random_state=0)[2].T
