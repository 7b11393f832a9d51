"""Training of a two-layer node classifier, on the whole graph or on sampled blocks."""

import math
from collections.abc import Sequence

import torch
from torch.nn import functional as F

from edgewise.dataloading import DataLoader, NeighborSampler
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph
from edgewise.nn import GATConv, GraphConv, SAGEConv
from edgewise.transforms import add_self_loop, remove_self_loop

_BATCH_SIZE = 256


class _Classifier(torch.nn.Module):
    def __init__(self, kind: str, features: int, classes: int) -> None:
        super().__init__()
        self.first: torch.nn.Module
        self.second: torch.nn.Module
        if kind == "gcn":
            self.first = GraphConv(features, 16, activation=F.relu)
            self.second = GraphConv(16, classes)
        elif kind == "sage":
            self.first = SAGEConv(features, 16, "mean", activation=F.relu)
            self.second = SAGEConv(16, classes, "mean")
        else:
            self.first = GATConv(features, 8, 8, attn_drop=0.6, activation=F.elu)
            self.second = GATConv(64, classes, 1, attn_drop=0.6)

    def forward(self, graphs: Sequence[DGLGraph], x: torch.Tensor) -> torch.Tensor:
        hidden = F.dropout(self.first(graphs[0], x).flatten(1), 0.5, self.training)
        return self.second(graphs[1], hidden).flatten(1)


class Training:
    """Trains on "train_mask", and keeps the weights with the least loss on "val_mask".

    With a `fanout` it trains on sampled blocks. It always evaluates on the whole graph.
    """

    def __init__(
        self,
        g: DGLGraph,
        kind: str,
        device: torch.device,
        dtype: torch.dtype,
        fanout: int | None = None,
    ) -> None:
        self._g = (g if kind == "sage" else add_self_loop(remove_self_loop(g))).to(device)
        self._x = self._g.ndata["feat"].to(dtype)
        self._labels = self._g.ndata["label"]
        # Dropout leaves zeros as they are, and nearly all of a bag of words is zeros.
        self._nonzero = self._x.nonzero(as_tuple=True)
        self._dropped = torch.zeros_like(self._x)
        self._loader = None
        if fanout is not None:
            seeds = self._g.ndata["train_mask"].nonzero().squeeze(1)
            sampler = NeighborSampler([fanout, fanout])
            self._loader = DataLoader(self._g, seeds, sampler, batch_size=_BATCH_SIZE, shuffle=True)

        # The layers compute in `dtype`, but 16 bits cannot hold Adam's small steps, so the
        # weights are stored wider. Float16 gradients would underflow without scaling.
        self._wide = torch.promote_types(dtype, torch.float32)
        classes = int(self._labels.max()) + 1
        self._model = _Classifier(kind, self._x.shape[1], classes).to(device, self._wide)
        self._optimizer = torch.optim.Adam(self._model.parameters(), lr=0.01, weight_decay=5e-4)
        self._scaler = torch.GradScaler(device.type, 2.0**10, enabled=dtype == torch.float16)
        self._least_loss = math.inf
        self._best: dict[str, torch.Tensor] = {}

    def run_epoch(self) -> None:
        self._model.train()
        self._dropped[self._nonzero] = F.dropout(self._x[self._nonzero], 0.5)
        if self._loader is None:
            self._step(self._loss(self._dropped, "train_mask"))
        else:
            for inputs, seeds, blocks in self._loader:
                logits = self._logits(self._dropped[inputs], blocks)
                self._step(F.cross_entropy(logits, self._labels[seeds]))

        self._model.eval()
        with torch.no_grad():
            loss = float(self._loss(self._x, "val_mask"))
        if loss < self._least_loss:
            self._least_loss = loss
            self._best = {name: w.clone() for name, w in self._model.state_dict().items()}

    def test_accuracy(self) -> float:
        if not self._best:
            raise DGLError("train: the validation loss was never finite. Check the features.")
        self._model.load_state_dict(self._best)
        with torch.no_grad():
            right = self._logits(self._x).argmax(1) == self._labels
        return float(right[self._g.ndata["test_mask"]].float().mean())

    def _step(self, loss: torch.Tensor) -> None:
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()

    def _logits(self, x: torch.Tensor, blocks: Sequence[DGLGraph] = ()) -> torch.Tensor:
        graphs = blocks or (self._g, self._g)
        weights = {name: w.to(x.dtype) for name, w in self._model.named_parameters()}
        return torch.func.functional_call(self._model, weights, (graphs, x)).to(self._wide)

    def _loss(self, x: torch.Tensor, split: str) -> torch.Tensor:
        mask = self._g.ndata[split]
        return F.cross_entropy(self._logits(x)[mask], self._labels[mask])
