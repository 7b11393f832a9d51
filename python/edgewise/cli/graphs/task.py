"""Training on graphs: several models are tried, and blended on the validation graphs."""

from types import ModuleType

import numpy as np
import pandas as pd

from edgewise.cli.choice import Budget, blended
from edgewise.cli.graphs.candidates import (
    NETWORK_FLAGS,
    apply_candidate,
    chosen_names,
    fit_candidates,
    steady_blend,
)
from edgewise.cli.graphs.collection import Inputs
from edgewise.cli.graphs.network import apply_network
from edgewise.cli.model_file import Stored
from edgewise.cli.results import Run, embedding_table
from edgewise.cli.settings import Flags, Request, Settings
from edgewise.cli.targets import Target
from edgewise.cli.targets.target import mean_label
from edgewise.errors import DGLError

_NOT_FOR_MOLECULES = ("graphs", "edges", "nodes", "graph_id", "src", "dst", "directed")
PREDICT_FLAGS = {"molecules", "smiles", "id", "device", *_NOT_FOR_MOLECULES}
TRAIN_FLAGS = {
    *PREDICT_FLAGS,
    *("label", "regression", "multilabel", "unlabelled", "split"),
    *("ignore", "categorical", "text", "keep", "model", "minutes", *NETWORK_FLAGS),
}
SCRIPT = [
    "edgewise.cli.graphs.network",
    "edgewise.cli.graphs.kernel",
    "edgewise.cli.graphs.forests",
    "edgewise.cli.graphs.linear",
    "edgewise.cli.graphs.candidates",
    __name__,
]
_MINUTES = 4


def train(settings: Settings) -> Run:
    """Train on the molecules, the tables or the TU folder that `settings` name."""
    names, overall = chosen_names(settings), Budget(_MINUTES)
    problem, inputs, reading = _reader(settings).read_problem(settings)
    target, y, split = problem.target, problem.y, problem.split
    target.fit(y[split.train])

    # Describing many molecules takes minutes, and must not leave the models without time.
    budget = Budget(settings.minutes or max(overall.left() / 60, _MINUTES / 2))
    models, tried, history = fit_candidates(problem, names, budget)
    weights = steady_blend(problem, tried)
    if len(models) > 1:
        print("Blend:", ", ".join(f"{weight:.0%} {name}" for name, weight in weights.items()))
    mean = mean_label(y[split.train])
    predictions = np.where(inputs.usable[:, None], blended(tried, weights), mean)
    digests = inputs.graphs.digests()
    data = Stored(arrays={"digests": digests[split.val], "predictions": predictions[split.val]})
    _recall_held_out(predictions, digests, data)
    metrics = {
        "model": settings.model or "auto",
        "graphs": split.sizes(),
        "unreadable": (~inputs.usable).sum(),
        "blend": weights,
        "val_losses": {name: problem.validation_error(p[split.val]) for name, p in tried.items()},
        **target.report(predictions, y, split),
    }

    model = Stored({"blend": weights, "molecules": bool(settings.molecules)}, {"mean": mean})
    model.put("target", target.stored())
    model.put("reading", reading)
    for name in weights:
        model.put(name, models[name])
    table = _table(inputs, target, predictions, {**target.texts(y), "split": split.names()})
    run = Run(model, metrics, table, data, history=history)
    if settings.embeddings:
        _, vectors = apply_network(models["gin"], inputs.graphs, target, settings.torch_device())
        run.embeddings = embedding_table(
            inputs.keys, np.where(inputs.usable[:, None], vectors, np.nan)
        )
    return run


def predict(model: Stored, data: Stored | None, request: Request) -> pd.DataFrame:
    """Apply a run's `model` to the graphs that `request` names. It can do without its `data`."""
    if model.settings["molecules"] != bool(request.molecules):
        verb = "needs" if model.settings["molecules"] else "was not trained on"
        raise DGLError(f"predict: this model {verb} --molecules.")
    inputs = _reader(request).read_inputs(request, model.part("reading"))
    target, weights = Target.load(model.part("target")), model.settings["blend"]
    each = {
        name: apply_candidate(name, model.part(name), inputs.graphs, target, request.torch_device())
        for name in weights
    }
    predictions = np.where(inputs.usable[:, None], blended(each, weights), model.arrays["mean"])
    if data is not None:
        _recall_held_out(predictions, inputs.graphs.digests(), data)
    return _table(inputs, target, predictions, {})


def _recall_held_out(predictions: np.ndarray, digests: np.ndarray, data: Stored) -> None:
    """Give each validation graph the prediction from before the models learnt its label.

    So whoever scores a run on those graphs again is not misled.
    """
    known, first = np.unique(data.arrays["digests"], return_index=True)
    places = pd.Index(known).get_indexer(digests)
    predictions[places >= 0] = data.arrays["predictions"][first[places[places >= 0]]]


def _reader(flags: Flags) -> ModuleType:
    """The module that reads the inputs. That of molecules needs RDKit."""
    if flags.molecules:
        flags.refuse(*_NOT_FOR_MOLECULES, because="the graphs are molecules")
        from edgewise.cli.graphs import molecules

        return molecules
    flags.refuse("smiles", because="there are no --molecules")
    from edgewise.cli.graphs import tables

    return tables


def _table(
    inputs: Inputs, target: Target, predictions: np.ndarray, more: dict[str, np.ndarray]
) -> pd.DataFrame:
    columns = {**inputs.keys, **target.columns(predictions), **more}
    if "smiles" in inputs.keys:
        columns["note"] = np.where(inputs.usable, "", "unreadable").astype(object)
    # The probabilities, whose number varies, come last.
    return pd.DataFrame(dict(sorted(columns.items(), key=lambda item: item[0].startswith("p_"))))
