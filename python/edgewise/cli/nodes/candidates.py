"""The models that are tried on nodes, and the choice among them."""

import time
from typing import Any, NamedTuple

import numpy as np

from edgewise.cli.choice import Budget
from edgewise.cli.model_file import Stored
from edgewise.cli.nodes.boosting import Boosting
from edgewise.cli.nodes.graph import Problem
from edgewise.cli.nodes.linear import Linear, Propagation
from edgewise.cli.nodes.model import NodeModel
from edgewise.cli.nodes.training import Neural
from edgewise.cli.settings import Settings


class Candidate(NamedTuple):
    """A kind of model, its settings, and its claim on the time beside the others'."""

    kind: type[NodeModel]
    settings: dict[str, Any]
    claim: float


CANDIDATES = {
    "propagation": Candidate(Propagation, {}, 2),
    "linear": Candidate(Linear, {}, 2),
    "trees": Candidate(Boosting, {"labels": True}, 2),
    "trees without labels": Candidate(Boosting, {"labels": False}, 1),
    "gcn": Candidate(Neural, {"kind": "gcn", "labels": True}, 1),
    "residual": Candidate(Neural, {"kind": "residual", "labels": True}, 2),
    "sage": Candidate(Neural, {"kind": "sage", "labels": True}, 1),
    "gat": Candidate(Neural, {"kind": "gat", "labels": True}, 1),
}
_NETWORK_FLAGS = ("depth", "width", "rate", "dropout", "epochs", "patience", "fanout", "dtype")
_MOST_OUTPUTS_OF_TREES = 20  # Each needs trees of its own.


def chosen_names(settings: Settings) -> list[str]:
    """The candidates that `settings` ask for."""
    names = settings.models("gcn", "sage", "gat", "residual", "linear", "propagation", "trees")
    if settings.model is None and not settings.edges:
        return ["gcn"]
    if len(names) > 1:
        return [name for name in CANDIDATES if name not in ("sage", "gat")]
    if CANDIDATES[names[0]].kind is not Neural:
        settings.refuse(*_NETWORK_FLAGS, "embeddings", because=f"{names[0]!r} is no network")
    return ["trees", "trees without labels"] if names == ["trees"] else names


def fit_candidates(
    problem: Problem, names: list[str], budget: Budget
) -> tuple[dict[str, NodeModel], dict[str, np.ndarray]]:
    """The models of these `names`, fitted to `problem` within `budget`, and their predictions."""
    graph, target, settings, val = (
        problem.graph,
        problem.target,
        problem.settings,
        problem.split.val,
    )
    if not graph.dense.size and not graph.words.nnz:
        names = [name for name in names if name != "trees without labels"]
    if target.width > _MOST_OUTPUTS_OF_TREES and settings.model != "trees":
        names = [name for name in names if CANDIDATES[name].kind is not Boosting]

    models: dict[str, NodeModel] = {}
    predictions = {}
    for i, name in enumerate(names):
        kind, options, claim = CANDIDATES[name]
        if models and not budget.left() and not (settings.embeddings and name == names[-1]):
            print(f"  {name}: not tried, out of time (see --minutes)")
            continue
        if kind is Neural and not settings.edges:  # as in the papers on these data sets
            options = options | {"labels": False}
        model, began = kind(target, Stored(dict(options))), time.monotonic()
        model.fit(problem, budget.share(claim / sum(CANDIDATES[n].claim for n in names[i:])))
        models[name], predictions[name] = model, model.predict(graph, problem.known)
        score = target.summary(predictions[name][val], problem.y[val])
        epochs = f". {model.history}" if model.history else ""
        print(f"  {name}: validation {score}, in {time.monotonic() - began:.0f} s{epochs}")
    return models, predictions
