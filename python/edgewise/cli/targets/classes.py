"""Each row has one of several classes."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.splits import Split
from edgewise.cli.targets.ranking import SMALLEST, best_threshold, f1, ranking_scores, rounded
from edgewise.cli.targets.target import Target, has_label
from edgewise.data._tables import cells
from edgewise.errors import DGLError

MOST_CLASSES = 1000
_CLASSES_SHOWN = 12
_RARE = 0.2
_USELESS_AUC = 0.55


@dataclass
class Classes(Target):
    """Of two classes, the one at the place `positive` is predicted above `threshold`."""

    positive: int = 1
    threshold: float = 0.5
    kind = "classes"
    trivial = "the commonest class"

    @classmethod
    def read(cls, source: str, texts: pd.Series) -> tuple["Classes", np.ndarray]:
        """The classes in a column of `texts` from the file `source`, and each row's."""
        # 1 and 1.0 are one class, named by the shortest spelling that the column has.
        spellings = pd.Series(sorted(texts.unique(), key=len), dtype=object)
        name_of = spellings.groupby(cells.canonical(spellings)).transform("first")
        typed = texts.map(dict(zip(spellings, name_of, strict=True)))
        names = sorted({*name_of} - {""})
        words = [name for name in names if name.lower() not in cells.MISSING]
        if len(words) > 1 and _are_numbers(words):  # among numbers, NA is no class
            names = words
        places = pd.Index(names, dtype=object).get_indexer(typed)

        count = int((places >= 0).sum())
        where = f"{source}: the column {texts.name!r} has {len(names):,} different label(s)"
        advice = "For a quantity, give --regression; for lists such as a|b, --multilabel."
        if len(names) < 2:
            raise DGLError(f"{where}. A classifier needs two or more.")
        if len(names) > MOST_CLASSES:
            raise DGLError(f"{where}, but the limit is {MOST_CLASSES:,}. {advice}")
        if 2 * len(names) > count or np.bincount(places[places >= 0]).max() < 3:
            raise DGLError(
                f"{where} in {count:,} rows. To train, validate and test, classes need 3 rows or "
                f"more. {advice}"
            )
        target = cls(names)
        return target, target.one_hot(places)

    def one_hot(self, places: np.ndarray) -> np.ndarray:
        """Labels, from each row's place among the classes or -1."""
        y = (places[:, None] == np.arange(self.width)).astype(np.float32)
        y[places < 0] = np.nan
        return y

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y.argmax(1)

    def _loss(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        return F.cross_entropy(outputs, wanted)

    def activate(self, outputs: Tensor) -> np.ndarray:
        return outputs.detach().float().softmax(1).cpu().numpy()

    def error(self, predictions: np.ndarray, y: np.ndarray) -> float:
        return float(-np.log((predictions * y).sum(1).clip(SMALLEST)).mean())

    def fit(self, y: np.ndarray) -> None:
        if self.width == 2:
            shares = y.mean(0)
            says_yes = [name.lower() in ("1", "1.0", "true", "yes") for name in self.names]
            by_name = any(says_yes) and shares.min() >= _RARE
            self.positive = says_yes.index(True) if by_name else 1 - int(shares.argmax())

    def tune(self, predictions: np.ndarray, y: np.ndarray, split: Split) -> None:
        """A rare class may never be the likelier one, and yet it is the one to be found."""
        self.fit(y[split.train])
        if self.width > 2 or y[split.train, self.positive].mean() >= _RARE:
            return
        given, truth = predictions[split.val, self.positive], y[split.val, self.positive] == 1
        name = self.names[self.positive]
        if ranking_scores(given, truth)["auc"] > _USELESS_AUC:
            self.threshold = best_threshold(given, truth)
            print(f"{name!r} is rare, and is predicted above a probability of {self.threshold:.3g}")
        else:
            print(f"{name!r} is rare, and the validation rows do not show that it can be found")

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """The place of the class that each row of `predictions` picks."""
        if self.threshold == 0.5:
            return predictions.argmax(1)
        found = predictions[:, self.positive] > self.threshold
        return np.where(found, self.positive, 1 - self.positive)

    def scores(self, predictions: np.ndarray, y: np.ndarray) -> dict[str, float]:
        claimed, truth = self.one_hot(self.decide(predictions)) == 1, y == 1
        accuracy = float((claimed & truth).any(1).mean())
        if self.width > 2:
            return {"accuracy": accuracy, "macro_f1": f1(claimed, truth)[truth.any(0)].mean()}
        ranking = ranking_scores(predictions[:, self.positive], truth[:, self.positive])
        return {**ranking, "f1": f1(claimed, truth)[self.positive], "accuracy": accuracy}

    def details(self, predictions: np.ndarray, y: np.ndarray, split: Split) -> dict[str, Any]:
        claimed, truth = self.one_hot(self.decide(predictions[split.test])) == 1, y[split.test] == 1
        totals = ((claimed & truth).sum(0), truth.sum(0), claimed.sum(0))
        classes = {
            name: {
                "nodes": actual,
                "precision": right / said if said else None,
                "recall": right / actual if actual else None,
            }
            for name, right, actual, said in zip(self.names, *totals, strict=True)
        }
        commonest = truth[:, y[split.train].sum(0).argmax()].mean()
        details = {"test_accuracy_of_commonest_class": commonest, "test_classes": classes}
        if self.width == 2:
            name = self.names[self.positive]
            right, actual, said = (total[self.positive] for total in totals)
            print(f"Found {right:,} of {actual:,} {name!r}, with {said - right:,} false alarms")
            details |= {"positive_class": name, "threshold": self.threshold}
        return details

    def columns(self, predictions: np.ndarray) -> dict[str, Any]:
        picked, written = self.decide(predictions), rounded(predictions)
        return {
            "prediction": np.array(self.names, object)[picked],
            "confidence": written[np.arange(len(picked)), picked],
            **{f"p_{name}": column for name, column in zip(self.names, written.T, strict=True)},
        }

    def texts(self, y: np.ndarray) -> dict[str, Any]:
        return {"label": np.where(has_label(y), np.array(self.names, object)[y.argmax(1)], "")}

    def describe(self, y: np.ndarray) -> list[str]:
        notes = [counted(self.names, y)]
        spellings: dict[str, str] = {}
        for name in self.names:
            word = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if (first := spellings.setdefault(word, name)) != name:
                notes.append(
                    f"Note: {first!r} and {name!r} differ in spelling, and are two classes."
                )
            if name.lower() in cells.MISSING:
                notes.append(f"Note: {name!r} is a class. If it means no label, give --unlabelled.")
        if self.width > 10 and _are_numbers(self.names):
            notes.append(
                "Note: the labels are taken for classes. For quantities, give --regression."
            )
        if any(mark in name for name in self.names for mark in "|;"):
            notes.append("Note: each cell is taken for one class. For lists, give --multilabel.")
        return notes


def counted(names: list[str], y: np.ndarray) -> str:
    """A line with how many rows of `y` have each of `names`."""
    shown = [f"{name!r} {count:,.0f}" for name, count in zip(names, np.nansum(y, 0), strict=True)]
    if len(shown) > _CLASSES_SHOWN:
        shown[_CLASSES_SHOWN:] = [f"and {len(shown) - _CLASSES_SHOWN} more"]
    return f"Labels: {', '.join(shown)}; unlabelled {(~has_label(y)).sum():,}"


def _are_numbers(names: list[str]) -> bool:
    dotted = pd.Series(names, dtype=object).str.replace(",", ".")
    return bool(pd.to_numeric(dotted, errors="coerce").notna().all())
