"""Training on nodes: several models are tried, and blended on the validation nodes."""

import math
import sys
from typing import Any

import numpy as np
import pandas as pd

from edgewise.cli.choice import Budget, blend, blended
from edgewise.cli.model_file import TRAINING_DATA, Stored
from edgewise.cli.nodes.candidates import CANDIDATES, candidates_for, chosen_model, fit_candidates
from edgewise.cli.nodes.datasets import read_dataset
from edgewise.cli.nodes.graph import Known, NodeGraph, Problem
from edgewise.cli.nodes.memory import recall, remember
from edgewise.cli.nodes.model import NodeModel
from edgewise.cli.nodes.schema import Schema
from edgewise.cli.nodes.tables import read_graph, read_problem
from edgewise.cli.nodes.training import Neural
from edgewise.cli.nodes.version1 import predict_version_1
from edgewise.cli.results import Run, embedding_table
from edgewise.cli.settings import Request, Settings
from edgewise.cli.targets import Target
from edgewise.errors import DGLError

PREDICT_FLAGS = {"edges", "nodes", "id", "src", "dst", "weight", "relation", "add_nodes", "device"}
TRAIN_FLAGS = {
    *PREDICT_FLAGS,
    *("dataset", "data_dir", "directed", "embeddings"),
    *("label", "regression", "multilabel", "unlabelled", "split"),
    *("ignore", "categorical", "text", "keep"),
    *("model", "depth", "width", "rate", "dropout"),
    *("epochs", "patience", "minutes", "fanout", "dtype"),
}
SCRIPT = [
    "edgewise.cli.nodes.network",
    "edgewise.cli.nodes.training",
    "edgewise.cli.nodes.linear",
    "edgewise.cli.nodes.boosting",
    "edgewise.cli.nodes.candidates",
    __name__,
]
_MINUTES = 3.5
_FOR_TABLES = {
    *("edges", "nodes", "id", "src", "dst", "weight", "relation", "add_nodes", "directed"),
    *("label", "regression", "multilabel", "unlabelled", "split"),
    *("ignore", "categorical", "text", "keep", "separator", "decimal", "encoding"),
}


def train(settings: Settings) -> Run:
    """Train on the tables or the data set that `settings` name."""
    kind, dtype = chosen_model(settings), settings.dtype or "float32"
    if _FOR_TABLES.isdisjoint(settings.given()):
        problem, schema = read_dataset(settings)
    elif settings.dataset or settings.data_dir:
        raise DGLError("train: give either tables or --dataset and --data-dir, not both.")
    else:
        problem, schema = read_problem(settings)
    graph, target, y, split = problem.graph, problem.target, problem.y, problem.split

    print(f"Model: {kind}, {dtype} on {graph.device}")
    budget = Budget(settings.minutes or (_MINUTES if kind == "auto" else math.inf))
    models, tried = fit_candidates(problem, candidates_for(problem, kind), budget)
    validated = {name: predictions[split.val] for name, predictions in tried.items()}
    errors = {name: problem.validation_error(each) for name, each in validated.items()}
    weights = blend(validated, problem.validation_error)
    if len(models) > 1:
        print("Blend:", ", ".join(f"{weight:.0%} {name}" for name, weight in weights.items()))

    history = embeddings = None
    ranked = (models[name] for name in sorted(errors, key=errors.__getitem__))
    if network := next((model for model in ranked if isinstance(model, Neural)), None):
        print(f"Kernel path: {', '.join(sorted(network.kernels))}")
        history = network.history
        embeddings = _embeddings(network, problem) if settings.embeddings else None

    predictions = blended(tried, weights)
    metrics = target.report(predictions, y, split)
    metrics |= {"model": kind, "dtype": dtype, "fanout": settings.fanout, "nodes": split.sizes()}
    metrics |= {"blend": weights, "val_losses": errors}
    table = _table(graph, target, predictions, **target.texts(y), split=split.names())
    model, data = _stored(problem, schema, models, weights, validated)
    return Run(model, metrics, table, data, embeddings, history)


def predict(model: Stored, data: Stored | None, request: Request) -> pd.DataFrame:
    """Apply a run's `model` and `data` to the tables that `request` names."""
    if not request.edges:
        raise DGLError("predict: a model of nodes needs --edges.")
    if model.settings["version"] == 1:
        return predict_version_1(model, request)
    target, schema = Target.load(model.part("target")), Schema.load(model.part("schema"))
    graph = read_graph(request, schema)
    known, weights = recall(data, graph) if data else None, model.settings["blend"]
    if known is None and any(model.settings[name]["labels"] for name in weights):
        weights = _blend_elsewhere(model, has_data=data is not None)

    predictions = {}
    for name in weights:
        by_node = data.arrays.get(name) if data else None
        candidate = CANDIDATES[name].kind(target, model.part(name), by_node)
        predictions[name] = candidate.predict(
            graph, known or Known.nothing(graph.size, target.width)
        )
    return _table(graph, target, blended(predictions, weights))


def _blend_elsewhere(model: Stored, has_data: bool) -> dict[str, float]:
    """The weights for a graph without known labels, of which the user is told."""
    cause, remedy = "These edges are not those of the training graph", "Train on this graph"
    if not has_data:
        cause, remedy = f"Without {TRAINING_DATA} the training graph is unknown", "Put it back"
    if "elsewhere" not in model.settings:
        raise DGLError(f"{cause}, and the model has no features, only its labels. {remedy}.")
    score = model.settings["elsewhere"]["score"]
    print(f"{cause}, so its labels cannot help. Validation without them: {score}.", file=sys.stderr)
    return model.settings["elsewhere"]["blend"]


def _stored(
    problem: Problem,
    schema: Schema,
    models: dict[str, NodeModel],
    weights: dict[str, float],
    validated: dict[str, np.ndarray],
) -> tuple[Stored, Stored | None]:
    """The contents of the model's file, and of the training data's if the blend needs any."""
    graph, target, val = problem.graph, problem.target, problem.split.val
    stored, data, elsewhere = Stored({"blend": weights}), None, {}
    stored.put("target", target.stored())
    stored.put("schema", schema.stored())
    uses_labels = {name for name, model in models.items() if model.learnt.settings["labels"]}
    if uses_labels.intersection(weights):
        data = remember(graph, problem.known)
    if data and any(columns.features for columns in schema.columns.values()):
        # Another graph has none of these labels, and other models may be best without them.
        nothing = Known.nothing(graph.size, target.width)
        needless = {name for name in uses_labels if f"{name} without labels" in models}
        blind = {name: each for name, each in validated.items() if name not in needless}
        for name in uses_labels - needless:
            blind[name] = models[name].predict(graph, nothing)[val]
        elsewhere = blend(blind, problem.validation_error)
        score = target.summary(blended(blind, elsewhere), problem.y[val])
        stored.settings["elsewhere"] = {"blend": elsewhere, "score": score}

    for name in weights | elsewhere:
        stored.put(name, models[name].learnt)
        if data and (by_node := models[name].by_node) is not None:
            data.arrays[name] = by_node
    return stored, data


def _table(graph: NodeGraph, target: Target, predictions: np.ndarray, **more: Any) -> pd.DataFrame:
    """The probabilities come last, since their number varies."""
    columns = {"id": next(iter(graph.ids.values())), **target.columns(predictions), **more}
    return pd.DataFrame(dict(sorted(columns.items(), key=lambda item: item[0].startswith("p_"))))


def _embeddings(network: Neural, problem: Problem) -> pd.DataFrame:
    ids = problem.graph.ids
    keys = {"id": np.concatenate([*ids.values()])}
    if "" not in ids:
        keys["type"] = np.repeat([*ids], [*map(len, ids.values())])
    return embedding_table(keys, network.apply(problem.graph, problem.known)[1].cpu().numpy())
