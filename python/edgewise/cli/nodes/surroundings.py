"""Features from the training labels around each node. With them, a graph needs no others."""

import numpy as np
import torch
from torch import Tensor

from edgewise.cli.nodes.graph import Known, NodeGraph

_HOPS = 6
_FOLDS = 10


def surroundings(graph: NodeGraph, known: Known, shown: np.ndarray | None = None) -> Tensor:
    """The mean label one and two steps from each node, by relation, and further off.

    Args:
        graph: The graph.
        known: Its training labels.
        shown: The mask of the nodes whose labels are used. By default, all that are known.
    """
    mask = graph.tensor(known.is_labelled if shown is None else shown)[:, None]
    # The last column tells how much of a sum came from nodes with a label.
    labels = torch.cat([graph.tensor(known.labels) * mask, mask], 1)
    first = graph.mean @ labels
    second = reached = graph.mean @ first
    far = first + second
    for _ in range(_HOPS - 2):
        reached = graph.mean @ reached
        far += reached

    parts = [_mean_label(far, 1e-6)]
    for mean, neighbours in zip(graph.means, graph.neighbours, strict=True):
        near, next_ = (first, second) if mean is graph.mean else (mean @ labels, mean @ first)
        # Few labels say less than many, so each mean has one more neighbour, who is average.
        parts += [_mean_label(near, 1 / neighbours.clamp(1)), _mean_label(next_, 0.05)]
    return torch.cat(parts, 1)


def surroundings_for_training(graph: NodeGraph, known: Known, seed: int) -> Tensor:
    """As `surroundings`, but a training node's own label does not come back to it.

    A model would learn to read that, and other nodes have none. `seed` decides the folds in
    which the training nodes of `graph` have their `known` labels hidden.
    """
    features = surroundings(graph, known)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(known.is_labelled))
    for hidden in np.array_split(shuffled, _FOLDS):
        shown = known.is_labelled.copy()
        shown[hidden] = False
        features[hidden] = surroundings(graph, known, shown)[hidden]
    return features


def _mean_label(sums: Tensor, doubt: Tensor | float) -> Tensor:
    return sums[:, :-1] / (sums[:, -1:] + doubt)
