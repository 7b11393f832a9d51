"""A graph as the node models see it, and what they are to learn on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch import Tensor

from edgewise import sparse
from edgewise.cli.settings import Settings
from edgewise.cli.splits import Split
from edgewise.cli.targets import Target
from edgewise.sparse import SparseMatrix


@dataclass
class NodeGraph:
    """The nodes of all types are numbered together. Those that get a prediction come first."""

    ids: dict[str, pd.Index]  # by type
    dense: np.ndarray  # a row of features for each node
    words: scipy.sparse.csr_array  # and a sparse one
    relations: list[scipy.sparse.csr_array]  # The weight of the edge u -> v is at [v, u].
    incoming: list[int]  # the relations that end at the nodes that get a prediction
    device: torch.device

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.dense)

    @property
    def predicted(self) -> int:
        """The number of nodes that get a prediction."""
        return len(next(iter(self.ids.values())))

    @cached_property
    def merged(self) -> scipy.sparse.csr_array:
        """All relations as one."""
        return sum(self.relations[1:], self.relations[0])

    @cached_property
    def mean(self) -> SparseMatrix:
        """`mean @ x` averages `x` over each node's neighbours. Each relation has an equal say."""
        means = [averaging(relation) for relation in self.relations]
        return to_torch(averaging(sum(means[1:], means[0])), self.device)

    @cached_property
    def means(self) -> list[SparseMatrix]:
        """As `mean`, for each of the `incoming` relations."""
        if len(self.relations) == 1:
            return [self.mean] * len(self.incoming)
        return [to_torch(averaging(self.relations[i]), self.device) for i in self.incoming]

    @cached_property
    def neighbours(self) -> list[Tensor]:
        """For each of the `incoming` relations, a column with each node's number of neighbours."""
        return [self.tensor(np.diff(self.relations[i].indptr)[:, None]) for i in self.incoming]

    @cached_property
    def totals(self) -> list[Tensor]:
        """As `neighbours`, with the sum of the weights. That turns a mean into a sum."""
        return [self.tensor(self.relations[i].sum(1)[:, None]) for i in self.incoming]

    @cached_property
    def degrees(self) -> Tensor:
        """Features for each relation: the neighbours in and out, and the weight of those in."""
        columns = []
        for relation in self.relations:
            columns.append(np.diff(relation.indptr))
            columns.append(np.bincount(relation.indices, minlength=self.size))
            columns.append(relation.sum(1))
        return self.tensor(np.stack(columns, 1)).log1p() / 4

    def tensor(self, array: np.ndarray) -> Tensor:
        """`array` as float32, on the device that the models run on."""
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


@dataclass
class Known:
    """What a model may know about a graph's nodes from its training."""

    labels: np.ndarray  # the training labels, standardised, and 0 for other nodes
    is_labelled: np.ndarray
    places: np.ndarray  # each node's number in the training graph, or -1

    @classmethod
    def nothing(cls, size: int, width: int) -> "Known":
        """For another graph, with `size` nodes and labels of `width` columns."""
        return cls(np.zeros((size, width), np.float32), np.zeros(size, bool), np.full(size, -1))


@dataclass
class Problem:
    """What a model is trained on. `y` and `split` have a row for each node that is predicted."""

    graph: NodeGraph
    target: Target
    y: np.ndarray
    split: Split
    settings: Settings

    @cached_property
    def known(self) -> Known:
        """The training labels. No model is given any others."""
        known, train = Known.nothing(self.graph.size, self.target.width), self.nodes("train")
        labels = pd.DataFrame(self.target.scaled(self.y[train]))
        # The floor keeps a rare class from drowning the others.
        labels = (labels - labels.mean()) / labels.std(ddof=0).clip(lower=0.2)
        known.labels[train], known.is_labelled[train] = labels.fillna(0), True
        known.places = np.arange(self.graph.size)
        return known

    def nodes(self, part: str) -> np.ndarray:
        """The numbers of the nodes in a `part` of the split."""
        return np.flatnonzero(getattr(self.split, part))

    def validation_error(self, predictions: np.ndarray) -> float:
        """The loss of `predictions` for the validation nodes."""
        return self.target.error(predictions, self.y[self.split.val])


def averaging(weights: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """The `weights`, with each row summing to 1 unless it is empty."""
    totals = np.repeat(weights.sum(1), np.diff(weights.indptr))
    entries = weights.data / totals, weights.indices, weights.indptr
    return scipy.sparse.csr_array(entries, weights.shape)


def to_torch(matrix: scipy.sparse.csr_array, device: torch.device) -> SparseMatrix:
    """`matrix` as float32 on `device`, to be multiplied by Edgewise's kernels."""
    starts, columns = (torch.tensor(ids).long() for ids in (matrix.indptr, matrix.indices))
    values = torch.tensor(matrix.data, dtype=torch.float32)
    return sparse.from_csr(starts, columns, values, matrix.shape).to(device)
