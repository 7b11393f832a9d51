"""Forests on the graphs' descriptors, or on their fingerprints."""

import time

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from edgewise.cli.choice import Budget
from edgewise.cli.graphs.collection import FINGERPRINT_SIZE, Graphs, Problem
from edgewise.cli.model_file import Stored
from edgewise.cli.trees import Trees, forest

_FEWEST_TREES, _MOST_TREES = 10, 400
_MOST_NODES = 1_000_000
_MOST_COLUMNS = 4096
_GRAPHS_AT_ONCE = 20_000


def fit_forest(problem: Problem, budget: Budget, on: str) -> tuple[Stored, np.ndarray]:
    """Grow a small forest to validate, and then one that learns from the validation graphs too.

    Args:
        problem: The graphs, their labels and their split.
        budget: Decides how many trees there are.
        on: "descriptors", "fingerprints" for their first kind, or "other fingerprints". In one
            forest, the many atom pairs of a molecule would crowd out its few Morgan environments.

    Returns:
        The second forest, and the first one's predictions for the validation graphs.
    """
    graphs, (train, val, _) = problem.graphs, problem.split
    if on == "descriptors":
        columns = np.arange(graphs.descriptors.shape[1])
        kind, features = ExtraTreesRegressor, 0.3
    else:
        columns = _common_columns(graphs, train, is_first_kind=on == "fingerprints")
        kind, features = RandomForestRegressor, len(columns) ** -0.5
    x = _inputs(graphs, on, slice(None), columns)

    def grow(count: int, rows: np.ndarray) -> Trees:
        # A leaf of one graph would put that graph's label into the model's file.
        options = {"n_estimators": count, "max_features": features, "min_samples_leaf": 2}
        return forest(x, problem.y, rows, problem.target, problem.settings.seed, kind, **options)

    began = time.monotonic()
    trees = grow(_FEWEST_TREES, train | val)
    # A third of the time that is left goes to the forest that validates.
    affordable = 2 / 3 * budget.left() / (time.monotonic() - began + 1e-3)
    times = min(affordable, _MOST_NODES / trees.sizes.sum(), _MOST_TREES / _FEWEST_TREES)
    if times > 2:
        trees = grow(int(times * _FEWEST_TREES), train | val)
    stored = Stored({"on": on}, {"columns": columns})
    stored.put("trees", trees.stored())
    return stored, grow(max(int(times * _FEWEST_TREES / 2), _FEWEST_TREES), train).predict(x[val])


def _common_columns(graphs: Graphs, train: np.ndarray, is_first_kind: bool) -> np.ndarray:
    """Those of the first kind of fingerprint, or of the others, that training graphs share."""
    seen = (graphs.fingerprints[np.flatnonzero(train)] > 0).sum(0)
    columns = np.flatnonzero((np.arange(len(seen)) < FINGERPRINT_SIZE) == is_first_kind)
    columns = columns[seen[columns] >= min(3, seen[columns].max())]
    return np.sort(columns[np.argsort(-seen[columns], kind="stable")[:_MOST_COLUMNS]])


def apply_forest(stored: Stored, graphs: Graphs) -> np.ndarray:
    """The predictions for `graphs`, by what `fit_forest` has `stored`."""
    trees, on, columns = (
        Trees.load(stored.part("trees")),
        stored.settings["on"],
        stored.arrays["columns"],
    )
    parts = (
        slice(start, start + _GRAPHS_AT_ONCE) for start in range(0, len(graphs), _GRAPHS_AT_ONCE)
    )
    return np.concatenate([trees.predict(_inputs(graphs, on, rows, columns)) for rows in parts])


def _inputs(graphs: Graphs, on: str, rows: slice, columns: np.ndarray) -> np.ndarray:
    if on == "descriptors":
        return np.nan_to_num(graphs.descriptors[rows, columns]).astype(np.float32)
    return graphs.fingerprints[rows][:, columns].toarray()
