"""Each row has any number of labels, and each of those holds or does not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.splits import Split
from edgewise.cli.targets.classes import MOST_CLASSES, counted
from edgewise.cli.targets.ranking import SMALLEST, best_threshold, f1, ranking_scores, rounded
from edgewise.cli.targets.target import Target
from edgewise.data._tables import cells
from edgewise.errors import DGLError

_TRUTHS = {
    **dict.fromkeys(["1", "true", "yes", "y", "t"], 1.0),
    **dict.fromkeys(["0", "false", "no", "n", "f"], 0.0),
}


@dataclass
class Labels(Target):
    """A label is predicted where its probability is above `threshold`."""

    threshold: float = 0.5
    kind = "labels"
    trivial = "each label's share"

    @classmethod
    def read_columns(cls, source: str, texts: pd.DataFrame) -> tuple["Labels", np.ndarray]:
        """A label for each column of `texts` from the file `source`, and which each row has."""
        truths = []
        for _, column in texts.items():
            words = cells.canonical(column).str.lower()
            truths.append(words.map(_TRUTHS).to_numpy(np.float32))
            if (wrong := ~words.isin([*_TRUTHS, "", *cells.MISSING])).any():
                problem = (
                    "is not 1 or 0, yes or no. Several --label columns must say whether each label "
                    "holds, or be numbers with --regression."
                )
                raise cells.bad_cell(source, column, wrong.idxmax(), problem)
        return cls(list(texts.columns)), np.stack(truths, 1)

    @classmethod
    def read_lists(cls, source: str, texts: pd.Series) -> tuple["Labels", np.ndarray]:
        """The labels in cells such as a|b of `texts` from the file `source`, and each row's."""
        mark = next((mark for mark in "|;," if texts.str.contains(mark, regex=False).any()), None)
        items = texts.reset_index(drop=True).str.replace(r"(?s)^[\[{](.*)[\]}]$", r"\1", regex=True)
        items = items.str.split(mark).explode().fillna("").str.strip(" '\"")
        items = cells.canonical(items[items != ""])
        places, names = pd.factorize(items, sort=True)
        if not 0 < len(names) <= MOST_CLASSES:
            raise DGLError(
                f"{source}: the lists in the column {texts.name!r} have {len(names):,} different "
                f"labels. They need from 1 to {MOST_CLASSES:,}."
            )
        y = np.zeros((len(texts), len(names)), np.float32)
        y[items.index, places] = 1
        y[texts == ""] = np.nan
        return cls(list(names)), y

    def _loss(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        known = ~wanted.isnan()
        return F.binary_cross_entropy_with_logits(outputs[known], wanted[known])

    def activate(self, outputs: Tensor) -> np.ndarray:
        return outputs.detach().float().sigmoid().cpu().numpy()

    def error(self, predictions: np.ndarray, y: np.ndarray) -> float:
        return float(-np.nanmean(np.log((1 - np.abs(y - predictions)).clip(SMALLEST))))

    def tune(self, predictions: np.ndarray, y: np.ndarray, split: Split) -> None:
        known = split.val[:, None] & ~np.isnan(y)
        self.threshold = best_threshold(predictions[known], y[known] == 1)
        print(f"A label is predicted above a probability of {self.threshold:.3g}")

    def _by_label(self, predictions: np.ndarray, y: np.ndarray) -> pd.DataFrame:
        rows = []
        for probabilities, column in zip(predictions.T, y.T, strict=True):
            given, truth = probabilities[~np.isnan(column)], column[~np.isnan(column)] == 1
            score = float(f1(given > self.threshold, truth)) if truth.any() else np.nan
            rows.append({**ranking_scores(given, truth), "f1": score})
        return pd.DataFrame(rows, self.names)

    def scores(self, predictions: np.ndarray, y: np.ndarray) -> dict[str, float]:
        known = ~np.isnan(y)
        means = self._by_label(predictions, y).mean().rename({"f1": "macro_f1"}).to_dict()
        return {**means, "micro_f1": float(f1(predictions[known] > self.threshold, y[known] == 1))}

    def details(self, predictions: np.ndarray, y: np.ndarray, split: Split) -> dict[str, Any]:
        by_label = self._by_label(predictions[split.test], y[split.test])
        return {"threshold": self.threshold, "test_labels": by_label.to_dict("index")}

    def columns(self, predictions: np.ndarray) -> dict[str, Any]:
        names = (f"p_{name}" for name in self.names)
        probabilities = dict(zip(names, rounded(predictions).T, strict=True))
        return {"prediction": self._lists(predictions > self.threshold), **probabilities}

    def texts(self, y: np.ndarray) -> dict[str, Any]:
        return {"label": self._lists(y == 1)}

    def _lists(self, holds: np.ndarray) -> list[str]:
        names = np.array(self.names, object)
        return ["|".join(names[row]) for row in holds]

    def describe(self, y: np.ndarray) -> list[str]:
        return [counted(self.names, y)]
