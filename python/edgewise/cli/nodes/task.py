"""Training on nodes: several models are tried, and blended on the validation nodes."""

import sys

import numpy as np
import pandas as pd

from edgewise.cli.choice import Budget, blend, blended
from edgewise.cli.model_file import TRAINING_DATA, Stored
from edgewise.cli.nodes.candidates import CANDIDATES, chosen_names, fit_candidates
from edgewise.cli.nodes.datasets import read_dataset
from edgewise.cli.nodes.edges import Schema
from edgewise.cli.nodes.graph import Known, NodeGraph, Problem
from edgewise.cli.nodes.memory import recall, remember
from edgewise.cli.nodes.model import NodeModel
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
    names = chosen_names(settings)
    if _FOR_TABLES.isdisjoint(settings.given()):
        problem, schema = read_dataset(settings)
    elif settings.dataset or settings.data_dir:
        raise DGLError("train: give either tables or --dataset and --data-dir, not both.")
    else:
        problem, schema = read_problem(settings)
    graph, target, y, split = problem.graph, problem.target, problem.y, problem.split

    dtype = settings.dtype or "float32"
    print(f"Model: {', '.join(names)}, {dtype} on {graph.device}")
    models, tried = fit_candidates(problem, names, Budget(settings.minutes or _MINUTES))
    validated = {name: predictions[split.val] for name, predictions in tried.items()}
    errors = {name: problem.validation_error(p) for name, p in validated.items()}
    weights = blend(validated, problem.validation_error)
    if len(models) > 1:
        print("Blend:", ", ".join(f"{weight:.0%} {name}" for name, weight in weights.items()))
    networks = [models[name] for name in sorted(errors, key=errors.__getitem__)]
    network = next((model for model in networks if isinstance(model, Neural)), None)
    if network:
        print(f"Kernel path: {', '.join(sorted(network.kernels))}")

    predictions = blended(tried, weights)
    metrics = {"model": names[0] if len(names) == 1 else settings.model or "auto", "dtype": dtype}
    metrics |= {"fanout": settings.fanout, "nodes": split.sizes(), "blend": weights}
    metrics |= {"val_losses": errors, **target.report(predictions, y, split)}
    model, data = _stored(problem, schema, models, weights)
    run = Run(model, metrics, _table(graph, target, predictions), data)
    assert run.predictions is not None
    for name, column in {**target.texts(y), "split": split.names()}.items():
        # They stand before the probabilities, whose number varies.
        place = sum(not each.startswith("p_") for each in run.predictions.columns)
        run.predictions.insert(place, name, column)
    run.history = network and network.history
    if settings.embeddings and network:
        run.embeddings = _embeddings(graph, network.apply(graph, problem.known)[1].cpu().numpy())
    return run


def predict(model: Stored, data: Stored | None, request: Request) -> pd.DataFrame:
    """Apply a run's `model` and `data` to the tables that `request` names."""
    if not request.edges:
        raise DGLError("predict: a model of nodes needs --edges.")
    if model.settings["version"] == 1:
        return predict_version_1(model, request)
    target, schema = Target.load(model.part("target")), Schema.load(model.part("schema"))
    graph = read_graph(request, schema)
    known, weights = data and recall(data, graph), model.settings["blend"]
    if known is None and model.settings["needs_labels"]:
        cause = (
            "These edges are not those of the training graph"
            if data
            else f"Without {TRAINING_DATA} the training graph is unknown"
        )
        if not (weights := model.settings["blend_elsewhere"]):
            raise DGLError(
                f"predict: {cause}, and the model has no features, only that graph's labels. "
                f"{'Train on this graph' if data else 'Put that file beside it'}."
            )
        print(
            f"{cause}, so its labels cannot help. Without them the model had a validation "
            f"{model.settings['score_elsewhere']}.",
            file=sys.stderr,
        )
    known = known or Known.nothing(graph.size, target.width)
    by_node = data.arrays if data else {}
    predictions = {
        name: CANDIDATES[name]
        .kind(target, model.part(name), by_node.get(name))
        .predict(graph, known)
        for name in weights
    }
    return _table(graph, target, blended(predictions, weights))


def _stored(
    problem: Problem, schema: Schema, models: dict[str, NodeModel], weights: dict[str, float]
) -> tuple[Stored, Stored | None]:
    """The model's file and the training data's."""
    graph, target, val = problem.graph, problem.target, problem.split.val
    needs_labels = any(models[name].learnt.settings.get("labels", True) for name in weights)
    stored = Stored({"blend": weights, "needs_labels": needs_labels, "blend_elsewhere": {}})
    stored.put("target", target.stored())
    stored.put("schema", schema.stored())

    if needs_labels and any(columns.features for columns in schema.columns.values()):
        # Another graph has none of these labels, and other models may be best without them.
        nothing = Known.nothing(graph.size, target.width)
        blind = {name: model.predict(graph, nothing)[val] for name, model in models.items()}
        elsewhere = blend(blind, problem.validation_error)
        score = target.summary(blended(blind, elsewhere), problem.y[val])
        stored.settings |= {"blend_elsewhere": elsewhere, "score_elsewhere": score}

    data = remember(graph, problem.known)
    for name in {**weights, **stored.settings["blend_elsewhere"]}:
        stored.put(name, models[name].learnt)
        if (by_node := models[name].by_node) is not None:
            data.arrays[name] = by_node
    return stored, data if needs_labels else None


def _table(graph: NodeGraph, target: Target, predictions: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"id": next(iter(graph.ids.values())), **target.columns(predictions)})


def _embeddings(graph: NodeGraph, vectors: np.ndarray) -> pd.DataFrame:
    keys = {"id": np.concatenate([*graph.ids.values()])}
    if "" not in graph.ids:
        keys["type"] = np.repeat([*graph.ids], [len(ids) for ids in graph.ids.values()])
    return embedding_table(keys, vectors)
