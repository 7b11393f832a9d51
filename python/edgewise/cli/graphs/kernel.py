"""Ridge regression with a Gaussian kernel, by random features (Rahimi and Recht, 2007).

The exact kernel would need the training graphs themselves in the model's file.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse
import torch
from sklearn.preprocessing import normalize
from torch import Tensor

from edgewise.cli.choice import Budget
from edgewise.cli.graphs.collection import FINGERPRINT_SIZE, Graphs, Problem, fit_scaling, scaled
from edgewise.cli.model_file import Stored
from edgewise.cli.targets import Target
from edgewise.cli.targets.target import mean_label

_DIRECTIONS = 4096
_MOST_NUMBERS = 2**27  # in the features of the training graphs
_ROWS_AT_ONCE = 2048
_PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01)
_FEWEST_STEPS, _MOST_STEPS = 10, 60


def fit_kernel(
    problem: Problem, budget: Budget, descriptors: float, fingerprints: float
) -> tuple[Stored, np.ndarray]:
    """Choose the penalty on the validation graphs, and then learn from those too.

    Args:
        problem: The graphs, their labels and their split.
        budget: The solver takes few steps once this is spent.
        descriptors: How much a difference in the descriptors sets graphs apart.
        fingerprints: The same for each kind of fingerprint.

    Returns:
        The model, and the predictions for the validation graphs from before it saw their labels.
    """
    graphs, target = problem.graphs, problem.target
    train, val = np.flatnonzero(problem.split.train), np.flatnonzero(problem.split.val)
    scaling = fit_scaling(graphs.descriptors[train])
    varying = max(np.isfinite(scaling[1]).sum(), 1)
    settings = {
        "descriptors": descriptors / float(varying) ** 0.5,
        "fingerprints": fingerprints,
        "directions": min(_DIRECTIONS, _MOST_NUMBERS // (2 * len(train))),
        "seed": problem.settings.seed,
    }
    rows = np.concatenate([train, val])
    wanted = target.scaled(problem.y[rows])
    mean = mean_label(wanted[: len(train)]).astype(np.float32)
    stored = Stored(settings, {"scaling": scaling, "mean": mean})
    x, y = torch.cat([*_random_features(stored, graphs, rows)]), torch.from_numpy(wanted - mean)

    weights, least, choosing = torch.zeros(x.shape[1], target.width), np.inf, budget.share(0.75)
    for penalty in _PENALTIES:
        weights = _ridge(x[: len(train)], y[: len(train)], penalty, weights, choosing)
        predictions = _predictions(x[len(train) :] @ weights, mean, target)
        if (error := problem.validation_error(predictions)) >= least:
            break
        least, best, held_out = error, (penalty, weights), predictions
    stored.arrays["weights"] = _ridge(x, y, *best, budget).numpy()
    return stored, held_out


def apply_kernel(stored: Stored, graphs: Graphs, target: Target) -> np.ndarray:
    """The predictions for `graphs`, by what `fit_kernel` has `stored`."""
    weights = torch.tensor(stored.arrays["weights"])
    outputs = [x @ weights for x in _random_features(stored, graphs, np.arange(len(graphs)))]
    return _predictions(torch.cat(outputs), stored.arrays["mean"], target)


def _random_features(stored: Stored, graphs: Graphs, rows: np.ndarray) -> Iterator[Tensor]:
    """Vectors whose products approximate the kernel, for some of the `rows` at a time."""
    settings, count = stored.settings, stored.settings["directions"]
    dense = scaled(graphs.descriptors, stored.arrays["scaling"])
    parts = [scipy.sparse.csr_array(settings["descriptors"] * dense)]
    width = graphs.fingerprints.shape[1] if settings["fingerprints"] else 0
    for start in range(0, width, FINGERPRINT_SIZE):
        counts = graphs.fingerprints[:, start : start + FINGERPRINT_SIZE]
        parts.append(settings["fingerprints"] * normalize(counts.log1p()))
    x = scipy.sparse.csr_array(scipy.sparse.hstack(parts), dtype=np.float32)
    # NumPy promises these raw numbers for all time, so the directions need not be stored.
    bits = np.random.PCG64(settings["seed"]).random_raw(x.shape[1] * count // 64 + 1)
    signs = np.unpackbits(bits.astype("<u8").view(np.uint8), count=x.shape[1] * count)
    directions = torch.from_numpy(signs.reshape(-1, count)).float().mul_(2).sub_(1)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        angles = torch.from_numpy(x[rows[start : start + _ROWS_AT_ONCE]].toarray()) @ directions
        yield torch.cat([angles.cos(), angles.sin()], 1) / count**0.5


def _ridge(x: Tensor, y: Tensor, penalty: float, weights: Tensor, budget: Budget) -> Tensor:
    """Better `weights`, by conjugate gradients. Each column of `y` counts where it is not NaN."""
    known = ~y.isnan()

    def apply(w: Tensor) -> Tensor:
        return ((x @ w * known).T @ x).T + penalty * w

    wanted = (y.nan_to_num().T @ x).T
    residual = direction = wanted - apply(weights)
    size, enough = residual.square().sum(0), 1e-7 * wanted.square().sum(0)
    for done in range(_MOST_STEPS):
        pushed = apply(direction)
        step = size / (direction * pushed).sum(0).clamp(min=1e-30)
        weights, residual = weights + step * direction, residual - step * pushed
        size, before = residual.square().sum(0), size
        if (size <= enough).all() or (done >= _FEWEST_STEPS and not budget.left()):
            break
        direction = residual + size / before.clamp(min=1e-30) * direction
    return weights


def _predictions(outputs: Tensor, mean: np.ndarray, target: Target) -> np.ndarray:
    """For labels that are 0 or 1, least squares gives shares, which may lie a little outside."""
    shares = outputs + torch.tensor(mean)
    if target.kind == "numbers":
        return target.activate(shares)
    softness = torch.tensor(0.25 * np.minimum(mean, 1 - mean)).clamp(min=1e-3)

    def logarithm(share: Tensor) -> Tensor:
        return (softness * torch.nn.functional.softplus(share / softness)).clamp(min=1e-30).log()

    against = logarithm(1 - shares) if target.kind == "labels" else 0
    return target.activate(logarithm(shares) - against)
