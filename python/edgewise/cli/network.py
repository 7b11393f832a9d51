"""The node classifier, and what it is told about each node's place in the graph."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from edgewise.graph import DGLGraph
from edgewise.nn import GATConv, GraphConv, SAGEConv
from edgewise.ops import copy_u_mean
from edgewise.transforms import add_self_loop, remove_self_loop

_HOPS = 6


class Classifier(torch.nn.Module):
    """Two layers. Saved models hold its weights, so a change here needs a new format version."""

    def __init__(self, kind: str, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.first: torch.nn.Module
        self.second: torch.nn.Module
        if kind == "gcn":
            self.first = GraphConv(features, hidden, activation=F.relu)
            self.second = GraphConv(hidden, classes)
        elif kind == "sage":
            self.first = SAGEConv(features, hidden, "mean", activation=F.relu)
            self.second = SAGEConv(hidden, classes, "mean")
        else:
            self.first = GATConv(features, 8, 8, attn_drop=0.6, activation=F.elu)
            self.second = GATConv(64, classes, 1, attn_drop=0.6)

    def forward(self, graphs: Sequence[DGLGraph], x: Tensor) -> Tensor:
        hidden = F.dropout(self.first(graphs[0], x).flatten(1), 0.5, self.training)
        return self.second(graphs[1], hidden).flatten(1)


def as_seen_by(kind: str, g: DGLGraph) -> DGLGraph:
    """GCN and GAT learn of a node's own features only through a loop."""
    return g if kind == "sage" else add_self_loop(remove_self_loop(g))


def with_surroundings(g: DGLGraph, x: Tensor, known: Tensor, classes: int) -> Tensor:
    """`x`, the degrees, and the shares of the `known` labels next to each node and further off.

    With these a graph without features can be learnt. An unknown label is -1.
    """
    reached = copy_u_mean(g, (known[:, None] == torch.arange(classes, device=g.device)).float())
    near = far = reached
    for _ in range(_HOPS - 1):
        reached = copy_u_mean(g, reached)
        far = far + reached
    degrees = torch.stack([g.in_degrees(), g.out_degrees()], 1).float().log1p() / 4
    parts = (degrees, F.normalize(near, p=1), F.normalize(far, p=1))
    return torch.cat([x, *(part.to(x.dtype) for part in parts)], 1)


def surroundings_width(classes: int) -> int:
    return 2 + 2 * classes
