"""A graph network with edge features (GINE; Hu et al., 2020) that also reads the descriptors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from edgewise.cli.choice import Budget, History, train_until_stale
from edgewise.cli.graphs.collection import Graphs, Problem, fit_scaling, scaled
from edgewise.cli.model_file import Stored
from edgewise.cli.targets import Target
from edgewise.graph import DGLGraph
from edgewise.nn import GINEConv
from edgewise.ops import segment_reduce

_BATCH = 32
_STEPS = 400  # Batches grow so that an epoch has no more.
_NODES_AT_ONCE = 20_000


class GraphNetwork(nn.Module):
    """`inputs` has the widths of a node's features, of an edge's and of a graph's descriptors."""

    def __init__(
        self, inputs: list[int], outputs: int, width: int, depth: int, dropout: float
    ) -> None:
        super().__init__()
        self.nodes = nn.Linear(inputs[0], width)
        self.edges = nn.ModuleList(nn.Linear(inputs[1], width) for _ in range(depth))
        self.layers = nn.ModuleList(
            GINEConv(nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU()))
            for _ in range(depth)
        )
        self.pooled = nn.Linear(3 * width, 2 * width)
        self.described = nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs[2], 2 * width))
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * width, outputs))

    def forward(self, g: DGLGraph, descriptors: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs and the embeddings of the graphs in the batch `g`."""
        h = self.nodes(g.ndata["x"])
        for edges, layer in zip(self.edges, self.layers, strict=True):
            h = h + layer(g, h, edges(g.edata["x"]))
        sizes = g.batch_num_nodes()
        total, count = segment_reduce(sizes, h, "sum"), sizes.clamp(min=1)[:, None]
        # The second grows with the graph, as a sum does, but stays in bounds.
        pools = [total / count, total / count * count.log() / 3, segment_reduce(sizes, h, "max")]
        embeddings = (self.pooled(torch.cat(pools, 1) / 3) + self.described(descriptors)).relu()
        return self.head(embeddings), embeddings


def fit_network(problem: Problem, budget: Budget) -> tuple[Stored, History]:
    """Train on minibatches. What is validated and kept is a running mean of the weights."""
    graphs, target, settings = problem.graphs, problem.target, problem.settings
    train, val = np.flatnonzero(problem.split.train), np.flatnonzero(problem.split.val)
    scaling = fit_scaling(graphs.descriptors[train])
    features = graphs.node_features, graphs.edge_features, graphs.descriptors
    shape: dict[str, Any] = {
        "inputs": [each.shape[1] for each in features],
        "outputs": target.width,
        "width": settings.width or 64,
        "depth": settings.depth or 4,
        "dropout": 0.2 if settings.dropout is None else settings.dropout,
    }
    network = GraphNetwork(**shape).to(settings.torch_device())
    optimiser = torch.optim.AdamW(network.parameters(), settings.rate or 2e-3, weight_decay=0.05)
    steps = min(-(-len(train) // _BATCH), _STEPS)
    averaged = AveragedModel(network, avg_fn=_running_mean)

    def run_epoch() -> float:
        losses = []
        for rows in np.array_split(train[torch.randperm(len(train)).numpy()], steps):
            loss = target.loss(_forward(network, graphs, rows, scaling)[0], problem.y[rows])
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            averaged.update_parameters(network)
            losses.append(loss.item())
            if not budget.left():
                break
        return float(np.mean(losses))

    def validate() -> float:
        outputs, _ = _apply(averaged.module, graphs, val, scaling)
        return problem.validation_error(target.activate(outputs))

    epochs, patience = settings.epochs or 300, settings.patience or max(600 // steps, 8)
    history = train_until_stale(averaged, run_epoch, validate, epochs, patience, budget, "gin")
    stored = Stored(arrays={"scaling": scaling})
    stored.put("network", Stored.of_module(averaged.module, **shape))
    return stored, history


def _running_mean(mean: Tensor, new: Tensor, count: Tensor | int) -> Tensor:
    """Over the last quarter of the steps so far, and at most a hundred."""
    return mean.lerp(new, max(4 / (int(count) + 4), 0.01))


def apply_network(
    stored: Stored, graphs: Graphs, target: Target, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """The predictions and the embeddings of `graphs`, by what `fit_network` has `stored`."""
    weights = stored.part("network")
    network = GraphNetwork(**weights.settings)
    weights.load_into(network)
    rows = np.arange(len(graphs))
    outputs, embeddings = _apply(network.to(device).eval(), graphs, rows, stored.arrays["scaling"])
    return target.activate(outputs), embeddings.cpu().numpy()


@torch.no_grad()
def _apply(
    network: nn.Module, graphs: Graphs, rows: np.ndarray, scaling: np.ndarray
) -> tuple[Tensor, Tensor]:
    batch = graphs.node_counts[rows].cumsum() // _NODES_AT_ONCE
    parts = np.split(rows, np.flatnonzero(np.diff(batch)) + 1)
    outputs, embeddings = zip(*(_forward(network, graphs, p, scaling) for p in parts), strict=True)
    return torch.cat(outputs), torch.cat(embeddings)


def _forward(
    network: nn.Module, graphs: Graphs, rows: np.ndarray, scaling: np.ndarray
) -> tuple[Tensor, Tensor]:
    device = next(network.parameters()).device
    descriptors = torch.from_numpy(scaled(graphs.descriptors[rows], scaling))
    return network(graphs.batch(rows).to(device), descriptors.to(device))
