"""What all models of nodes have in common."""

from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor

from edgewise.cli.choice import Budget, History
from edgewise.cli.model_file import Stored
from edgewise.cli.nodes.graph import Known, NodeGraph, Problem
from edgewise.cli.targets import Target


class NodeModel(ABC):
    """A model is what it stores, so a loaded one predicts as it did when it was trained.

    Args:
        target: What it predicts.
        learnt: Its settings and weights. `fit` adds the weights.
        by_node: Its weights for each node of the training graph, if it has any. They are kept with
            the training data, not in the model's file.
    """

    history: History | None = None

    def __init__(self, target: Target, learnt: Stored, by_node: np.ndarray | None = None) -> None:
        self.target, self.learnt, self.by_node = target, learnt, by_node

    @abstractmethod
    def fit(self, problem: Problem, budget: Budget) -> None:
        """Learn the `problem` within the `budget`."""

    @abstractmethod
    def predict(self, graph: NodeGraph, known: Known) -> np.ndarray:
        """A row for each node of `graph` that gets a prediction, given what is `known` of it."""

    def weights(self, graph: NodeGraph, known: Known) -> dict[str, Tensor]:
        """The arrays as tensors, with "by_node" for `graph`: 0 for a node that is not `known`."""
        by_node, is_old = np.zeros((graph.size, self.target.width)), known.places >= 0
        if self.by_node is not None:
            by_node[is_old] = self.by_node[known.places[is_old]]
        return {k: graph.tensor(v) for k, v in {**self.learnt.arrays, "by_node": by_node}.items()}
