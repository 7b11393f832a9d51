"""Boosted trees on each node's features and on summaries of its neighbours'."""

import numpy as np
import scipy.sparse
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from edgewise import ops
from edgewise.cli.choice import Budget
from edgewise.cli.nodes.graph import Known, NodeGraph, Problem
from edgewise.cli.nodes.model import NodeModel
from edgewise.cli.nodes.surroundings import surroundings, surroundings_for_training
from edgewise.cli.trees import Trees, boosted_trees
from edgewise.graph import graph as make_graph

_MOST_OWN = 150  # of a node's dense features, and as many of its words
_MOST_SHARED = 40  # of its neighbours' dense features. Of more, only the components are used.
_COMPONENTS = 16
_BOOSTING = {"learning_rate": 0.04, "max_features": 0.2}


class Boosting(NodeModel):
    """With the setting "labels", the trees also get the training labels around each node."""

    def fit(self, problem: Problem, budget: Budget) -> None:
        graph, known, seed = problem.graph, problem.known, problem.settings.seed
        # The nodes of other types have no labels, so all of them count as training rows.
        seen = known.is_labelled | (np.arange(graph.size) >= graph.predicted)
        for name, block in (("dense", graph.dense), ("words", graph.words)):
            self.learnt.arrays[f"{name}_chosen"] = _most_telling(block, known)
            if block.shape[1] > (_MOST_SHARED if name == "dense" else 0):
                axes = randomized_svd(block[seen], _COMPONENTS, n_iter=2, random_state=seed)[2]
                self.learnt.arrays[f"{name}_axes"] = axes.T.astype(np.float32)

        uses_labels = self.learnt.settings["labels"]
        around = [surroundings_for_training(graph, known, seed)] if uses_labels else []
        x = self._features(graph, around)
        trees = boosted_trees(x, problem.y, problem.split, self.target, seed, budget, **_BOOSTING)
        self.learnt.put("trees", trees.stored())

    def predict(self, graph: NodeGraph, known: Known) -> np.ndarray:
        around = [surroundings(graph, known)] if self.learnt.settings["labels"] else []
        return Trees.load(self.learnt.part("trees")).predict(self._features(graph, around))

    def _features(self, graph: NodeGraph, around: list[Tensor]) -> np.ndarray:
        arrays, rows = self.learnt.arrays, graph.predicted
        own = [
            graph.dense[:rows, arrays["dense_chosen"]],
            graph.words[:rows][:, arrays["words_chosen"]].toarray(),
        ]
        blocks = {"dense_axes": graph.dense, "words_axes": graph.words}
        components = [
            graph.tensor(x @ arrays[name]) for name, x in blocks.items() if name in arrays
        ]
        few = [] if "dense_axes" in arrays else [graph.tensor(graph.dense)]
        plain = torch.cat([graph.degrees, *few], 1)
        shared = torch.cat([plain, *components], 1)

        parts = [graph.degrees, *components, *around]
        for mean, totals in zip(graph.means, graph.totals, strict=True):
            near = mean @ shared
            usual = near[:, : plain.shape[1]]
            spread = (mean @ plain.square() - usual.square()).clamp(1e-3).sqrt()
            g = make_graph((mean.col, mean.row), num_nodes=graph.size)
            extremes = ops.copy_u_max(g, plain), ops.copy_u_min(g, plain)
            parts += [near, mean @ (graph.mean @ shared), spread, *extremes]
            parts += [totals * usual, plain - usual]
        summaries = torch.cat(parts, 1)[:rows].nan_to_num(0, 0, 0).cpu().numpy()
        # Sums differ in their last bits with the order of the edges. Trees must not see those.
        return np.hstack([*own, summaries.round(3)])


def _most_telling(features: np.ndarray | scipy.sparse.csr_array, known: Known) -> np.ndarray:
    """The columns that correlate most with one of the training labels."""
    x, y = features[known.is_labelled], known.labels[known.is_labelled]
    size = np.sqrt((x * x).sum(0))
    strength = np.abs(x.T @ y).max(1) / np.maximum(size, 1e-9)
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_OWN])
