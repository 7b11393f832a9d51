"""Training of a node classifier, on the whole graph or on sampled blocks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.network import Classifier, as_seen_by, with_surroundings
from edgewise.dataloading import DataLoader, NeighborSampler
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph

_BATCH_SIZE = 256


class Epoch(NamedTuple):
    train_loss: float
    val_loss: float
    val_accuracy: float


class Training:
    """Trains on "train_mask", and keeps the weights with the least loss on "val_mask".

    With a `fanout` it trains on sampled blocks. It always evaluates on the whole graph.
    """

    hidden = 16

    def __init__(
        self,
        g: DGLGraph,
        kind: str,
        device: torch.device,
        dtype: torch.dtype,
        fanout: int | None = None,
    ) -> None:
        self._g = as_seen_by(kind, g).to(device)
        self._labels = self._g.ndata["label"]
        self._classes = int(self._labels.max()) + 1
        self._x = self._inputs(self._g.ndata["feat"].to(dtype))
        self._sampler = None if fanout is None else NeighborSampler([fanout, fanout])

        # The layers compute in `dtype`, but 16 bits cannot hold Adam's small steps, so the
        # weights are stored wider. Float16 gradients would underflow without scaling.
        self._wide = torch.promote_types(dtype, torch.float32)
        self._model = Classifier(kind, self._x.shape[1], self.hidden, self._classes)
        self._model.to(device, self._wide)
        self._optimizer = torch.optim.Adam(self._model.parameters(), lr=0.01, weight_decay=5e-4)
        self._scaler = torch.GradScaler(device.type, 2.0**10, enabled=dtype == torch.float16)
        self._least_loss = math.inf
        self.weights: dict[str, Tensor] = {}
        self.history: list[Epoch] = []
        self.best_epoch = 0  # counted from 1

    def run_epoch(self) -> None:
        self._model.train()
        x, mask = self._draw()
        if self._sampler is None:
            losses = [self._step(self._logits(x)[mask], self._labels[mask])]
        else:
            seeds = mask.nonzero().squeeze(1)
            loader = DataLoader(self._g, seeds, self._sampler, batch_size=_BATCH_SIZE, shuffle=True)
            losses = [
                self._step(self._logits(x[inputs], blocks), self._labels[outputs])
                for inputs, outputs, blocks in loader
            ]

        logits, mask = self._evaluate(self._x), self._g.ndata["val_mask"]
        loss = float(F.cross_entropy(logits[mask], self._labels[mask]))
        self.history.append(Epoch(sum(losses) / len(losses), loss, self.accuracy(logits, "val")))
        if loss < self._least_loss:
            self._least_loss, self.best_epoch = loss, len(self.history)
            self.weights = {name: w.clone() for name, w in self._model.state_dict().items()}

    def best_logits(self) -> Tensor:
        if not self.weights:
            raise DGLError("train: the validation loss was never finite. Check the features.")
        self._model.load_state_dict(self.weights)
        return self._evaluate(self._x)

    def accuracy(self, logits: Tensor, split: str) -> float:
        right = (logits.argmax(1) == self._labels)[self._g.ndata[f"{split}_mask"]]
        return int(right.sum()) / len(right)

    def _inputs(self, features: Tensor) -> Tensor:
        """What the network is given when it is evaluated."""
        # Dropout leaves zeros as they are, and nearly all of a bag of words is zeros.
        self._nonzero = features.nonzero(as_tuple=True)
        self._dropped = torch.zeros_like(features)
        return features

    def _draw(self) -> tuple[Tensor, Tensor]:
        """One epoch's inputs, and the mask of the nodes to learn from."""
        self._dropped[self._nonzero] = F.dropout(self._x[self._nonzero], 0.5)
        return self._dropped, self._g.ndata["train_mask"]

    def _step(self, logits: Tensor, labels: Tensor) -> float:
        loss = F.cross_entropy(logits, labels)
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return loss.item()

    def _evaluate(self, x: Tensor) -> Tensor:
        self._model.eval()
        with torch.no_grad():
            return self._logits(x)

    def _logits(self, x: Tensor, blocks: Sequence[DGLGraph] = ()) -> Tensor:
        graphs = blocks or (self._g, self._g)
        weights = {name: w.to(x.dtype) for name, w in self._model.named_parameters()}
        return torch.func.functional_call(self._model, weights, (graphs, x)).to(self._wide)


class TrainingOnLabels(Training):
    """Also gives the network the training labels around each node.

    Each epoch hides some of them and learns to tell those, so no node is told its own answer.
    """

    hidden = 64

    def accuracy_without_labels(self) -> float:
        """On the validation nodes: what to expect on a graph where no label is known."""
        return self.accuracy(self._evaluate(self._showing(self._train & False)), "val")

    def run_epoch(self) -> None:
        is_blind = self._is_blind()
        super().run_epoch()
        if is_blind:  # its loss is on another scale than the others'
            self.history[-1] = self.history[-1]._replace(train_loss=math.nan)

    def _is_blind(self) -> bool:
        """Every fourth epoch hides all labels, as they are missing on another graph."""
        return len(self.history) % 4 == 3 and self._features.shape[1] > 0

    def _inputs(self, features: Tensor) -> Tensor:
        self._features, self._train = features, self._g.ndata["train_mask"]
        return self._showing(self._train)

    def _draw(self) -> tuple[Tensor, Tensor]:
        nodes = self._train.nonzero().squeeze(1)
        shown = torch.zeros_like(self._train)
        if not self._is_blind():
            shown[nodes[torch.randperm(len(nodes))[: len(nodes) // 2]]] = True
        return self._showing(shown), self._train & ~shown

    def _showing(self, shown: Tensor) -> Tensor:
        known = self._labels.where(shown, -1)
        return with_surroundings(self._g, self._features, known, self._classes)
