"""The folder that `edgewise train --out` writes."""

import contextlib
import importlib.util
import json
import math
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from edgewise.cli.labels import SPLITS
from edgewise.cli.model_file import FILE_NAME
from edgewise.cli.predictions import predictions_csv
from edgewise.cli.tasks import Task
from edgewise.cli.training import Training, TrainingOnLabels
from edgewise.errors import DGLError
from edgewise.io.atomic import atomic

_METRICS, _PREDICTIONS, _CURVE = "metrics.json", "predictions.csv", "learning_curve.png"


@contextlib.contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A folder to fill. It takes the place of `path` if the block ends without an exception."""
    path = path.resolve()
    _check_replaceable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".edgewise-", dir=path.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        _check_replaceable(path)
        try:
            if path.exists():
                path.rename(old)
            new.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    names = {*os.listdir(path)}
    if FILE_NAME in names:
        names -= {FILE_NAME, _METRICS, _PREDICTIONS, _CURVE}
    if names:
        raise DGLError(f"--out would replace {path}, which holds {min(names)!r}. Name another.")
    if path == Path.cwd() or os.path.ismount(path):
        raise DGLError(f"--out cannot replace {path}, which is in use. Name a folder inside it.")


def write_results(
    folder: Path, task: Task, training: Training, logits: Tensor, settings: dict[str, Any]
) -> None:
    model = replace(task.model, kind=settings["model"], hidden=training.hidden)
    if isinstance(training, TrainingOnLabels):
        model.accuracy_without_labels = training.accuracy_without_labels()
    replace(model, weights=training.weights).save(folder / FILE_NAME)

    data, classes = task.g.ndata, task.model.classes
    turn = data["train_mask"] + 2 * data["val_mask"] + 3 * data["test_mask"]
    label_names, split_names = [*classes, ""], ["", *SPLITS]
    table = predictions_csv(
        task.ids,
        classes,
        logits,
        label=[label_names[i] for i in data["label"].tolist()],
        split=[split_names[i] for i in turn.tolist()],
    )
    metrics = json.dumps(settings | _metrics(task, training, logits), indent=2) + "\n"
    for name, contents in ((_PREDICTIONS, table), (_METRICS, metrics.encode())):
        with atomic(folder / name) as temporary:
            temporary.write_bytes(contents)
    if importlib.util.find_spec("matplotlib") is None:
        print(f"To get {_CURVE} too: pip install matplotlib")
        return
    with atomic(folder / _CURVE) as temporary:
        _draw_curve(temporary, training)


def _metrics(task: Task, training: Training, logits: Tensor) -> dict[str, Any]:
    data, count = task.g.ndata, len(task.model.classes)
    truth, predicted = data["label"][data["test_mask"]], logits.argmax(1).cpu()[data["test_mask"]]
    totals = (
        x.bincount(minlength=count).tolist() for x in (truth[truth == predicted], truth, predicted)
    )
    commonest = data["label"][data["train_mask"]].bincount().argmax()
    return {
        "test_accuracy": training.accuracy(logits, "test"),
        "val_accuracy": training.accuracy(logits, "val"),
        "test_accuracy_of_commonest_class": int((truth == commonest).sum()) / len(truth),
        "nodes": {name: int(data[f"{name}_mask"].sum()) for name in SPLITS},
        "epochs": len(training.history),
        "best_epoch": training.best_epoch,
        "test_classes": {
            name: {
                "nodes": actual,
                "precision": right / claimed if claimed else None,
                "recall": right / actual if actual else None,
            }
            for name, right, actual, claimed in zip(task.model.classes, *totals, strict=True)
        },
        "history": [
            {key: x if math.isfinite(x) else None for key, x in epoch._asdict().items()}
            for epoch in training.history
        ],
    }


def _draw_curve(path: Path, training: Training) -> None:
    from matplotlib.figure import Figure

    train_loss, val_loss, val_accuracy = zip(*training.history, strict=True)
    epochs = range(1, len(train_loss) + 1)
    figure = Figure((9, 3.6))
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.14, top=0.91)
    loss, accuracy = figure.subplots(1, 2)
    measured = [epoch for epoch in epochs if not math.isnan(train_loss[epoch - 1])]
    loss.plot(measured, [train_loss[epoch - 1] for epoch in measured], label="training")
    for axes, values, title in ((loss, val_loss, "Loss"), (accuracy, val_accuracy, "Accuracy")):
        axes.plot(epochs, values, "C1", label="validation")
        axes.axvline(training.best_epoch, color="grey", linestyle=":", label="kept")
        axes.set(xlabel="epoch", title=title)
        axes.legend()
    figure.savefig(path)
