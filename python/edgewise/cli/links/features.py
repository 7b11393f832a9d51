"""A table's columns as short vectors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from edgewise.cli.columns import Columns
from edgewise.cli.model_file import Stored
from edgewise.data._tables import Table


@dataclass
class Vectoriser:
    """Encodes `columns`, and turns their numbers and their words into fewer by these matrices."""

    columns: Columns
    of_numbers: np.ndarray
    of_words: np.ndarray

    @classmethod
    def fit(cls, columns: Columns, table: Table, values: pd.DataFrame, width: int) -> "Vectoriser":
        """Keeps the `width` strongest directions of the numbers in `values`, and of the words."""
        dense, words = columns.encode(table, values)
        return cls(
            columns, _strongest_directions(dense, width), _strongest_directions(words, width)
        )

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
