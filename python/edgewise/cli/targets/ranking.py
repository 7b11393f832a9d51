"""Measures for a label that holds or does not, from the probabilities that it does."""

import math

import numpy as np
from sklearn import metrics

SMALLEST = 1e-6  # No probability counts as less, so that one row cannot decide a loss.


def ranking_scores(probabilities: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """How well `probabilities` put the rows first where `truth` holds. NaN if all are alike."""
    if truth.all() or not truth.any():
        return {"auc": math.nan, "average_precision": math.nan}
    return {
        "auc": float(metrics.roc_auc_score(truth, probabilities)),
        "average_precision": float(metrics.average_precision_score(truth, probabilities)),
    }


def f1(claimed: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The harmonic mean of precision and recall, for each column of the masks."""
    return 2 * (claimed & truth).sum(0) / np.maximum(claimed.sum(0) + truth.sum(0), 1)


def best_threshold(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The threshold up to a half above which `probabilities` tell `truth` with the highest F1."""
    if not truth.any():
        return 0.5
    precision, recall, least = metrics.precision_recall_curve(truth, probabilities)
    scores = (2 * precision * recall / np.maximum(precision + recall, SMALLEST))[:-1]
    best = int(scores.argmax())
    # Among few positives that place is a matter of luck. For calibrated probabilities the best
    # threshold is half of the best F1, so a higher one is not believed.
    return float(min(least[best] + least[max(best - 1, 0)], scores[best]) / 2)


def rounded(probabilities: np.ndarray) -> np.ndarray:
    """`probabilities` as they are written."""
    return probabilities.astype(np.float64).round(6)
