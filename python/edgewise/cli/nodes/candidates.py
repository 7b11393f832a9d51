"""The models that are tried on nodes, and the choice among them."""

import time
from typing import Any, NamedTuple

import numpy as np

from edgewise.cli.choice import Budget
from edgewise.cli.model_file import Stored
from edgewise.cli.nodes.boosting import Boosting
from edgewise.cli.nodes.graph import Problem
from edgewise.cli.nodes.linear import Linear, Propagation, Spectral
from edgewise.cli.nodes.model import NodeModel
from edgewise.cli.nodes.training import Neural
from edgewise.cli.settings import Settings


class Candidate(NamedTuple):
    """A kind of model, its settings, and its claim on the time beside the others'."""

    kind: type[NodeModel]
    settings: dict[str, Any]  # "labels" says whether it draws on the training graph's
    claim: float


_NETWORKS = ("gcn", "sage", "gat", "residual")
CANDIDATES = {
    "propagation": Candidate(Propagation, {"labels": True}, 2),
    "linear": Candidate(Linear, {"labels": True}, 2),
    "linear without labels": Candidate(Linear, {"labels": False}, 1),
    "spectral": Candidate(Spectral, {"labels": True}, 1),
    "trees": Candidate(Boosting, {"labels": True}, 2),
    "trees without labels": Candidate(Boosting, {"labels": False}, 1),
    **{
        kind + suffix: Candidate(Neural, {"kind": kind, "labels": not suffix}, 1 if suffix else 2)
        for kind in _NETWORKS
        for suffix in ("", " without labels")
    },
}
_BY_DEFAULT = [
    "propagation",
    "linear",
    "linear without labels",
    "spectral",
    "trees",
    "trees without labels",
    "gcn without labels",
    "residual",
]
_NETWORK_FLAGS = ("depth", "width", "rate", "dropout", "epochs", "patience", "fanout", "dtype")
_MOST_OUTPUTS_OF_TREES = 20  # Each needs trees of its own.
_MOST_LINEAR_WEIGHTS = 2e7  # L-BFGS keeps twenty copies.


def chosen_model(settings: Settings) -> str:
    """The value of `--model` in `settings`, checked, or its default."""
    names = settings.models(*_NETWORKS, "linear", "propagation", "spectral", "trees")
    if len(names) > 1:
        return settings.model or ("auto" if settings.edges else "gcn")
    if CANDIDATES[names[0]].kind is not Neural:
        settings.refuse(*_NETWORK_FLAGS, "embeddings", because=f"{names[0]!r} is no network")
    return names[0]


def candidates_for(problem: Problem, model: str) -> list[str]:
    """The candidates that `model` stands for, and that suit the `problem`."""
    graph, width = problem.graph, problem.target.width
    features = graph.dense.shape[1] + graph.words.shape[1]
    names = [name for name in CANDIDATES if name.split()[0] == model]
    if model == "auto":
        names = list(_BY_DEFAULT)
        if width > _MOST_OUTPUTS_OF_TREES:
            names = [name for name in names if CANDIDATES[name].kind is not Boosting]
        if (features * (1 + 3 * len(graph.means)) + graph.size) * width > _MOST_LINEAR_WEIGHTS:
            names = [name for name in names if CANDIDATES[name].kind is not Linear]
    if problem.target.kind != "numbers":  # Weights of single nodes blur only what is exact.
        names = [name for name in names if name != "linear without labels"]
    if model != "auto" and not problem.settings.edges:  # as in the papers on the data sets
        return names[-1:]
    return [name for name in names if features or CANDIDATES[name].settings["labels"]]


def fit_candidates(
    problem: Problem, names: list[str], budget: Budget
) -> tuple[dict[str, NodeModel], dict[str, np.ndarray]]:
    """The models of these `names`, fitted to `problem` within `budget`, and their predictions."""
    graph, target, val = problem.graph, problem.target, problem.split.val
    models: dict[str, NodeModel] = {}
    predictions = {}
    for i, name in enumerate(names):
        kind, options, claim = CANDIDATES[name]
        is_needed = not models or (problem.settings.embeddings and name == names[-1])
        if not budget.left() and not is_needed:
            print(f"  {name}: not tried, out of time (see --minutes)")
            continue
        model, began = kind(target, Stored(dict(options))), time.monotonic()
        model.fit(problem, budget.share(claim / sum(CANDIDATES[n].claim for n in names[i:])))
        models[name], predictions[name] = model, model.predict(graph, problem.known)
        score = target.summary(predictions[name][val], problem.y[val])
        epochs = f". {model.history}" if model.history else ""
        print(f"  {name}: validation {score}, in {time.monotonic() - began:.0f} s{epochs}")
    return models, predictions
