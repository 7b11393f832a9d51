"""What all kinds of label have in common."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from edgewise.cli.model_file import Stored
from edgewise.cli.splits import Split

_TITLES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "average_precision": "average precision",
    "f1": "F1",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R squared",
}


def has_label(y: np.ndarray) -> np.ndarray:
    """The mask of the rows of `y` with a label."""
    return ~np.isnan(y).all(1)


@dataclass
class Target(ABC):
    """A kind of label. `names` has one for each column of its arrays."""

    names: list[str]
    kind: ClassVar[str]
    trivial: ClassVar[str]  # says what the baseline predicts

    @property
    def width(self) -> int:
        """The number of columns of labels, of predictions and of a network's outputs."""
        return len(self.names)

    def fit(self, y: np.ndarray) -> None:  # noqa: B027
        """Learn from the training rows' labels `y` how a network's outputs are scaled."""

    def scaled(self, y: np.ndarray) -> np.ndarray:
        """The labels `y` as float32, on the scale of features."""
        return y.astype(np.float32)

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """For the labels `y`, the `classes` that `random_split` should keep in proportion."""
        return None

    def loss(self, outputs: Tensor, y: np.ndarray | Tensor) -> Tensor:
        """The mean loss of a network's `outputs` for rows with the labels `y`."""
        wanted = self.scaled(y.cpu().numpy() if isinstance(y, Tensor) else y)
        return self._loss(outputs, torch.from_numpy(wanted).to(outputs))

    @abstractmethod
    def _loss(self, outputs: Tensor, wanted: Tensor) -> Tensor: ...

    @abstractmethod
    def activate(self, outputs: Tensor) -> np.ndarray:
        """The predictions that a network's `outputs` stand for."""

    @abstractmethod
    def error(self, predictions: np.ndarray, y: np.ndarray) -> float:
        """The loss of `predictions` for rows with the labels `y`. Models are chosen by it."""

    @abstractmethod
    def scores(self, predictions: np.ndarray, y: np.ndarray) -> dict[str, float]:
        """The metrics of `predictions` for rows with the labels `y`, the chief one first."""

    @abstractmethod
    def columns(self, predictions: np.ndarray) -> dict[str, Any]:
        """The columns of a table that shows `predictions`."""

    @abstractmethod
    def texts(self, y: np.ndarray) -> dict[str, Any]:
        """The columns of a table that shows the labels `y`."""

    @abstractmethod
    def describe(self, y: np.ndarray) -> list[str]:
        """Lines that sum up the labels `y`, and point out what may not be meant."""

    def tune(self, predictions: np.ndarray, y: np.ndarray, split: Split) -> None:  # noqa: B027
        """Choose on the validation rows of `split` how `predictions` become decisions like `y`."""

    def details(self, predictions: np.ndarray, y: np.ndarray, split: Split) -> dict[str, Any]:
        """More about how `predictions` meet the labels `y` on the test rows of `split`."""
        return {}

    def report(self, predictions: np.ndarray, y: np.ndarray, split: Split) -> dict[str, Any]:
        """Call `tune`, then print and return the metrics, beside those of a trivial baseline.

        Args:
            predictions: For all rows.
            y: Their labels.
            split: Which rows are which.
        """
        constant = np.broadcast_to(mean_label(y[split.train]), y.shape)
        parts = {"test": split.test, "val": split.val} if split.test.any() else {"val": split.val}
        trivial = {part: self.scores(constant[rows], y[rows]) for part, rows in parts.items()}
        self.tune(predictions, y, split)

        metrics: dict[str, Any] = {}
        for part, rows in parts.items():
            for name, score in self.scores(predictions[rows], y[rows]).items():
                metrics[f"{part}_{name}"] = score
                metrics[f"baseline_{part}_{name}"] = trivial[part][name]

        part, title = ("test", "Test") if "test" in parts else ("val", "Validation")
        for name in trivial[part]:
            print(f"{title} {_TITLES[name]}: {self.shown(name, metrics[f'{part}_{name}'])}")
        scores = (f"{_TITLES[name]} {self.shown(name, x)}" for name, x in trivial[part].items())
        print(f"Baseline, always {self.trivial}: {', '.join(scores)}")
        return metrics | (self.details(predictions, y, split) if split.test.any() else {})

    def summary(self, predictions: np.ndarray, y: np.ndarray) -> str:
        """The chief metric of `predictions` for rows with the labels `y`, in words."""
        name, score = next(iter(self.scores(predictions, y).items()))
        return f"{_TITLES[name]} {self.shown(name, score)}"

    @staticmethod
    def shown(name: str, score: float) -> str:
        """The `score` of the metric `name`, as it is printed."""
        if np.isnan(score):
            return "undefined"
        if name in ("rmse", "mae"):
            return f"{score:,.0f}" if score >= 1000 else f"{score:.4g}"
        return f"{score:.3f}" if name == "r2" else f"{score:.1%}"

    def stored(self) -> Stored:
        """What `load` makes this target from."""
        return Stored({"kind": self.kind, **asdict(self)})

    @staticmethod
    def load(stored: Stored) -> "Target":
        """The target that was `stored`."""
        settings = dict(stored.settings)
        kinds: dict[str, Any] = {kind.kind: kind for kind in Target.__subclasses__()}
        return kinds[settings.pop("kind")](**settings)


def mean_label(y: np.ndarray) -> np.ndarray:
    """The mean of each column of `y` where it has a label, or 0."""
    return np.nansum(y, 0, np.float64) / (~np.isnan(y)).sum(0).clip(1)
