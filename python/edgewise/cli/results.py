"""The folder that `edgewise train --out` writes."""

import importlib.util
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from edgewise.cli.choice import History
from edgewise.cli.config import repeatable
from edgewise.cli.model_file import Stored, save_run
from edgewise.cli.outputs import CURVE, METRICS, PREDICTIONS, SETTINGS, metrics_text
from edgewise.cli.settings import Settings
from edgewise.cli.table_files import write_table
from edgewise.errors import DGLError


@dataclass
class Run:
    """What a task's training gives."""

    model: Stored  # People share it, so it holds no ids, labels or edges.
    metrics: dict[str, Any]
    predictions: pd.DataFrame | None = None
    data: Stored | None = None  # the ids, labels and edges that predicting needs
    embeddings: pd.DataFrame | None = None  # needed if `--embeddings` was given
    history: History | None = None


def embedding_table(keys: Mapping[str, Any], vectors: np.ndarray) -> pd.DataFrame:
    """The columns `keys`, which say whose each row of `vectors` is, then e0, e1 and so on."""
    numbers = pd.DataFrame(vectors.astype(np.float32)).add_prefix("e")
    return pd.concat([pd.DataFrame({name: list(v) for name, v in keys.items()}), numbers], axis=1)


def write_run(folder: Path, run: Run, settings: Settings) -> None:
    """Fill the empty `folder` with the results of `run`, and the `settings` that repeat it."""
    save_run(folder, settings.task_name(), run.model, run.data)
    text = yaml.safe_dump(repeatable(settings), allow_unicode=True, sort_keys=False)
    (folder / SETTINGS).write_text(text, "utf-8")
    if run.predictions is not None:
        write_table(run.predictions, folder / PREDICTIONS)

    metrics = {"task": settings.task_name(), "seed": settings.seed, **run.metrics}
    if history := run.history:
        metrics |= {"epochs": len(history.epochs), "best_epoch": history.best_epoch}
        metrics["history"] = history.epochs
        if importlib.util.find_spec("matplotlib") is None:
            print(f"To get {CURVE} too: pip install matplotlib")
        else:
            _draw_curve(folder / CURVE, history)
    (folder / METRICS).write_text(metrics_text(_plain(metrics), folder))


def read_settings(folder: Path) -> dict[str, Any]:
    """The fields of `Settings` that the run in `folder` was given."""
    path = folder / SETTINGS
    if not path.is_file():
        raise DGLError(f"{folder} has no {SETTINGS}. Train again to get a run that has one.")
    try:
        values = yaml.safe_load(path.read_bytes())
        return {**values, "task": Settings(**values).task_name()}
    except (yaml.YAMLError, TypeError) as error:
        raise DGLError(f"{path} is not as `edgewise train` wrote it: {error}") from None


def _plain(value: Any) -> Any:
    """Without NumPy's types and NaN, which JSON lacks."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _draw_curve(path: Path, history: History) -> None:
    from matplotlib.figure import Figure

    epochs = pd.DataFrame(history.epochs, index=range(1, len(history.epochs) + 1))
    figure = Figure((4 * epochs.shape[1], 3.6))
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.14, top=0.91)
    for axes, (name, values) in zip(
        figure.subplots(1, epochs.shape[1]), epochs.items(), strict=True
    ):
        axes.plot(values.dropna())
        axes.axvline(history.best_epoch, color="grey", linestyle=":")
        axes.set(xlabel="epoch", title=name.replace("_", " "))
    figure.savefig(path)
