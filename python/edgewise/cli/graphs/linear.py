"""Ridge regression on the descriptors as they are, for numbers that add up over a graph."""

import numpy as np
import torch
from sklearn.linear_model import RidgeCV

from edgewise.cli.graphs.collection import Graphs, Problem
from edgewise.cli.model_file import Stored
from edgewise.cli.targets import Target

_LINEAR_PENALTIES = np.logspace(-2, 4, 13)
_FURTHEST = 6  # deviations from the mean, so that one odd descriptor cannot give a wild number


def fit_linear(problem: Problem) -> tuple[Stored, np.ndarray]:
    """Fit to the training graphs of the `problem`, and then to the validation graphs too.

    Returns:
        The second model, and the first one's predictions for the validation graphs.
    """
    graphs, target, (train, val, _) = problem.graphs, problem.target, problem.split
    values = np.ma.masked_invalid(graphs.descriptors[train].astype(np.float64))
    mean, deviation = values.mean(0).filled(0), values.std(0).filled(0)
    scaling = np.stack([mean, np.where(deviation > 1e-9 * np.abs(mean), deviation, np.inf)])
    x, y = _standardised(graphs, scaling), target.scaled(problem.y)

    def fit(rows: np.ndarray) -> Stored:
        weights, biases = np.zeros((x.shape[1], target.width)), np.zeros(target.width)
        for i, column in enumerate(y.T):
            if (known := rows & ~np.isnan(column)).sum() > 1:
                model = RidgeCV(_LINEAR_PENALTIES).fit(x[known], column[known])
                weights[:, i], biases[i] = model.coef_, model.intercept_
        return Stored(arrays={"scaling": scaling, "weights": weights, "biases": biases})

    return fit(train | val), apply_linear(fit(train), graphs, target)[val]


def apply_linear(stored: Stored, graphs: Graphs, target: Target) -> np.ndarray:
    """The `target`'s numbers for `graphs`, by what `fit_linear` has `stored`."""
    arrays = stored.arrays
    outputs = _standardised(graphs, arrays["scaling"]) @ arrays["weights"] + arrays["biases"]
    return target.activate(torch.from_numpy(outputs))


def _standardised(graphs: Graphs, scaling: np.ndarray) -> np.ndarray:
    return np.nan_to_num((graphs.descriptors - scaling[0]) / scaling[1]).clip(-_FURTHEST, _FURTHEST)
