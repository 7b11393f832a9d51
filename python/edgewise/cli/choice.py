"""Choosing on validation data: when to stop training, and how to blend several models."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress

from edgewise.errors import DGLError

_BLENDING_STEPS = 20


class Budget:
    """The time that training may take: so many `minutes` from now."""

    def __init__(self, minutes: float) -> None:
        self._end = time.monotonic() + 60 * minutes

    def left(self) -> float:
        """The seconds that are left, or 0."""
        return max(self._end - time.monotonic(), 0.0)

    def share(self, fraction: float) -> "Budget":
        """A budget of its own for a `fraction` of what is left."""
        return Budget(fraction * self.left() / 60)


@dataclass
class History:
    """What each epoch measured, which one's weights were kept, and why training ended."""

    epochs: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0  # counted from 1
    ending: str = ""

    def __str__(self) -> str:
        ending = f", {self.ending}" if self.ending else ""
        return f"Epochs: {len(self.epochs)}{ending}; kept epoch {self.best_epoch}"


def train_until_stale(
    network: torch.nn.Module,
    run_epoch: Callable[[], float],
    validate: Callable[[], float | Mapping[str, float]],
    epochs: int,
    patience: int,
    budget: Budget,
    title: str = "Training",
) -> History:
    """Train until the validation loss stops falling, and go back to the best weights.

    Args:
        network: Is in training mode for `run_epoch`, and else in evaluation mode.
        run_epoch: Trains for one epoch, and returns the loss.
        validate: Returns the validation loss, or measures by name with "val_loss" among them.
            It is called without gradients.
        epochs: The most epochs.
        patience: Training stops after so many epochs without a lower validation loss.
        budget: Training stops when this is spent, but not before one epoch.
        title: The name of the progress bar.

    Returns:
        What each epoch measured.
    """
    history, least, weights = History(), math.inf, None
    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        bar = progress.add_task(title, total=epochs)
        while len(history.epochs) < epochs and not history.ending:
            network.train()
            loss = run_epoch()
            network.eval()
            with torch.no_grad():
                measured = validate()
            measured = measured if isinstance(measured, Mapping) else {"val_loss": measured}
            history.epochs.append({"train_loss": loss, **measured})
            done = len(history.epochs)
            if measured["val_loss"] < least:
                least, history.best_epoch = measured["val_loss"], done
                weights = {name: w.clone() for name, w in network.state_dict().items()}
            if done < epochs and done >= history.best_epoch + patience:
                history.ending = "stopped early"
            elif done < epochs and not budget.left():
                history.ending = "out of time (see --minutes)"
            progress.advance(bar)
        progress.update(bar, total=len(history.epochs))
    if weights is None:
        raise DGLError("train: the validation loss was never finite. Try a lower --rate.")
    network.load_state_dict(weights)
    return history


def blend(
    predictions: Mapping[str, np.ndarray], error: Callable[[np.ndarray], float]
) -> dict[str, float]:
    """Weights for the mean of several models, by Caruana et al.'s greedy ensemble selection (2004).

    Args:
        predictions: Each model's predictions for the validation rows.
        error: How wrong such predictions are.

    Returns:
        The weights, which sum to 1, largest first. Models that do not help are left out.
    """
    picked: list[str] = []
    errors: list[float] = []
    total: np.ndarray | float = 0.0
    for count in range(1, _BLENDING_STEPS + 1):
        tried = {name: error((total + p) / count) for name, p in predictions.items()}
        best = min(tried, key=lambda name: np.nan_to_num(tried[name], nan=math.inf))
        picked.append(best)
        errors.append(tried[best])
        total = total + predictions[best]
    count = int(np.argmin(errors)) + 1
    return {name: times / count for name, times in Counter(picked[:count]).most_common()}


def blended(predictions: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    """The mean of the models' `predictions` under the `weights` from `blend`."""
    return np.sum([weight * predictions[name] for name, weight in weights.items()], axis=0)
