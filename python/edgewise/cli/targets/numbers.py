"""Each row has one or more quantities."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.columns.parsing import read_numbers
from edgewise.cli.splits import Split
from edgewise.cli.targets.target import Target, has_label, mean_label
from edgewise.data._tables import cells
from edgewise.errors import DGLError

if TYPE_CHECKING:
    from edgewise.data._tables import Table

_LARGEST = 1e100  # Its square can still be summed.


@dataclass
class Numbers(Target):
    """A network learns them less `mean` and over `scale`."""

    mean: list[float] = field(default_factory=lambda: [0.0])
    scale: list[float] = field(default_factory=lambda: [1.0])
    kind = "numbers"
    trivial = "the mean"

    @classmethod
    def read(cls, table: "Table", texts: pd.DataFrame) -> tuple["Numbers", np.ndarray]:
        """A quantity for each column of `texts` from `table`, and each row's values."""
        columns = []
        for name, column in texts.items():
            numbers = read_numbers(table, column, advice=" Correct it, or give it to --unlabelled.")
            if numbers.shape[1] > 1:
                raise DGLError(f"{table.source}: {name!r} holds lists. Give each number a column.")
            if (huge := np.abs(numbers[:, 0]) > _LARGEST).any():
                row = column.index[huge.argmax()]
                raise cells.bad_cell(table.source, column, row, "is too large to learn from.")
            if pd.Series(numbers[:, 0]).nunique() < 2:
                raise DGLError(f"{table.source}: the column {name!r} needs two different numbers.")
            columns.append(numbers)
        return cls(list(texts.columns)), np.hstack(columns)

    def fit(self, y: np.ndarray) -> None:
        mean = mean_label(y)
        scale = np.sqrt(mean_label((y - mean) ** 2))
        self.mean, self.scale = mean.tolist(), np.where(scale > 0, scale, 1).tolist()

    def scaled(self, y: np.ndarray) -> np.ndarray:
        return ((y - self.mean) / self.scale).astype(np.float32)

    def _loss(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        known = ~wanted.isnan()
        return F.mse_loss(outputs[known], wanted[known])

    def activate(self, outputs: Tensor) -> np.ndarray:
        return outputs.detach().cpu().double().numpy() * self.scale + self.mean

    def error(self, predictions: np.ndarray, y: np.ndarray) -> float:
        return float((((predictions - y) / self.scale)[~np.isnan(y)] ** 2).mean())

    def _by_column(self, predictions: np.ndarray, y: np.ndarray) -> pd.DataFrame:
        truth = pd.DataFrame(y, columns=self.names)
        squared, variance = ((truth - predictions) ** 2).mean(), truth.var(ddof=0)
        scores = {"rmse": squared**0.5, "mae": (truth - predictions).abs().mean()}
        return pd.DataFrame({**scores, "r2": 1 - squared / variance.where(variance > 0)})

    def scores(self, predictions: np.ndarray, y: np.ndarray) -> dict[str, float]:
        return self._by_column(predictions, y).mean().to_dict()

    def details(self, predictions: np.ndarray, y: np.ndarray, split: Split) -> dict[str, Any]:
        by_column = self._by_column(predictions[split.test], y[split.test])
        return {"test_labels": by_column.to_dict("index")} if self.width > 1 else {}

    def columns(self, predictions: np.ndarray) -> dict[str, Any]:
        spread = np.minimum(self.scale, 1)
        return self._named("prediction", predictions.round(6 - int(np.log10(spread.min()))))

    def texts(self, y: np.ndarray) -> dict[str, Any]:
        return self._named("label", y)

    def _named(self, stem: str, numbers: np.ndarray) -> dict[str, Any]:
        names = [f"{stem}_{name}" for name in self.names] if self.width > 1 else [stem]
        return dict(zip(names, numbers.T, strict=True))

    def describe(self, y: np.ndarray) -> list[str]:
        ranges = zip(self.names, np.nanmin(y, 0), np.nanmax(y, 0), strict=True)
        shown = ", ".join(f"{name!r} from {low:g} to {high:g}" for name, low, high in ranges)
        return [f"Labels: {shown}; unlabelled {(~has_label(y)).sum():,}"]
