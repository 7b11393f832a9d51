"""The models that are tried on graphs, and their blend."""

import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.stats
import torch

from edgewise.cli.choice import Budget, History, blend
from edgewise.cli.graphs.collection import Graphs, Problem
from edgewise.cli.graphs.forests import apply_forest, fit_forest
from edgewise.cli.graphs.kernel import apply_kernel, fit_kernel
from edgewise.cli.graphs.linear import apply_linear, fit_linear
from edgewise.cli.graphs.network import apply_network, fit_network
from edgewise.cli.model_file import Stored
from edgewise.cli.settings import Settings
from edgewise.cli.targets import Target


class Candidate(NamedTuple):
    """A kind of model, its options, and its claim on the time beside the others'."""

    kind: str
    options: dict[str, Any]
    claim: float


CANDIDATES = {
    "linear": Candidate("linear", {}, 0.2),
    "kernel on descriptors": Candidate("kernel", {"descriptors": 0.7, "fingerprints": 0}, 1),
    "kernel on fingerprints": Candidate("kernel", {"descriptors": 0, "fingerprints": 0.75}, 1),
    "kernel on both": Candidate("kernel", {"descriptors": 0.5, "fingerprints": 0.55}, 1),
    "forest on descriptors": Candidate("forest", {"on": "descriptors"}, 1.5),
    "forest on fingerprints": Candidate("forest", {"on": "fingerprints"}, 1.5),
    "forest on other fingerprints": Candidate("forest", {"on": "other fingerprints"}, 1.5),
    "gin": Candidate("gin", {}, 3),
}
NETWORK_FLAGS = ("depth", "width", "rate", "dropout", "epochs", "patience", "embeddings", "device")
_MOST_FORESTS = 50  # Each label needs its own, unless the labels are classes.
_RESAMPLINGS = 100
_HALF_TRUSTED = 500  # validation graphs


def chosen_names(settings: Settings) -> list[str]:
    """The candidates that `settings` ask for."""
    kinds = settings.models("gin", "forest", "kernel", *["linear"] * settings.regression)
    if "gin" not in kinds:
        settings.refuse(*NETWORK_FLAGS, because=f"{kinds[0]!r} is no network")
    return [name for name, candidate in CANDIDATES.items() if candidate.kind in kinds]


def fit_candidates(
    problem: Problem, names: list[str], budget: Budget
) -> tuple[dict[str, Stored], dict[str, np.ndarray], History | None]:
    """The models of these `names`, their predictions, and the history of the network.

    Labelled graphs are scarce, so all but the network end by learning from the validation graphs
    too. The predictions for those are from before that.
    """
    target, settings, val = problem.target, problem.settings, problem.split.val
    if target.kind != "classes" and target.width > _MOST_FORESTS and settings.model != "forest":
        names = [name for name in names if CANDIDATES[name].kind != "forest"]
    models: dict[str, Stored] = {}
    predictions, history = {}, None
    for i, name in enumerate(names):
        kind, options, claim = CANDIDATES[name]
        if models and not budget.left() and not (kind == "gin" and settings.embeddings):
            print(f"  {name}: not tried, out of time (see --minutes)")
            continue
        began = time.monotonic()
        share = budget.share(claim / sum(CANDIDATES[later].claim for later in names[i:]))
        held_out = None
        if kind == "gin":
            models[name], history = fit_network(problem, share)
        elif kind == "linear":
            models[name], held_out = fit_linear(problem)
        elif kind == "forest":
            models[name], held_out = fit_forest(problem, share, **options)
        else:
            models[name], held_out = fit_kernel(problem, share, **options)
        device = settings.torch_device()
        predictions[name] = apply_candidate(name, models[name], problem.graphs, target, device)
        if held_out is not None:
            predictions[name][val] = held_out
        score = target.summary(predictions[name][val], problem.y[val])
        epochs = f". {history}" if kind == "gin" else ""
        print(f"  {name}: validation {score}, in {time.monotonic() - began:.0f} s{epochs}")
    return models, predictions, history


def apply_candidate(
    name: str, stored: Stored, graphs: Graphs, target: Target, device: torch.device
) -> np.ndarray:
    """The predictions for `graphs` of the model that was `stored` for the candidate `name`."""
    kind = CANDIDATES[name].kind
    if kind == "gin":
        return apply_network(stored, graphs, target, device)[0]
    if kind == "forest":
        return apply_forest(stored, graphs)
    return (apply_linear if kind == "linear" else apply_kernel)(stored, graphs, target)


def steady_blend(problem: Problem, predictions: dict[str, np.ndarray]) -> dict[str, float]:
    """Weights for the models with these `predictions`, largest first.

    The best weights for a few validation graphs are mostly chance. So the fewer there are, the more
    goes evenly to all models that are within two standard errors of the best.
    """
    val = np.flatnonzero(problem.split.val)
    samples = np.random.default_rng(problem.settings.seed).choice(val, (_RESAMPLINGS, len(val)))
    target, y = problem.target, problem.y
    errors = pd.DataFrame(
        {
            name: [target.error(p[rows], y[rows]) for rows in samples]
            for name, p in predictions.items()
        }
    )
    # Squared errors vary in proportion to their size, which would let a far worse model seem close.
    is_close = _close_to_best(np.log(errors + 1e-12) if target.kind == "numbers" else errors)
    if target.kind == "classes" and target.width == 2:
        # The loss alone would drop a model that ranks well but is too cautious, as forests are.
        truth = y[samples, 1] == 1
        is_close |= _close_to_best(
            pd.DataFrame({name: -_auc(p[samples, 1], truth) for name, p in predictions.items()})
        )
    best = blend({name: each[val] for name, each in predictions.items()}, problem.validation_error)
    trust = len(val) / (len(val) + _HALF_TRUSTED)
    weights = ((1 - trust) * is_close / is_close.sum()).add(trust * pd.Series(best), fill_value=0)
    return weights[weights > 0].sort_values(ascending=False, kind="stable").to_dict()


def _close_to_best(errors: pd.DataFrame) -> pd.Series:
    """Whether each model's resampled `errors` are within two standard errors of the least."""
    excess = errors.sub(errors[errors.mean().idxmin()], axis=0)
    return excess.mean() <= 2 * excess.std()


def _auc(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each row of `scores` and `truth`; 0 if it has only one class."""
    count = truth.sum(1)
    beaten = (scipy.stats.rankdata(scores, axis=1) * truth).sum(1) - count * (count + 1) / 2
    return beaten / (count * (truth.shape[1] - count)).clip(1)
