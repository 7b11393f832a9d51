"""Gasteiger, Bojchevski and Günnemann, "Predict then Propagate: Graph Neural Networks meet
Personalized PageRank", 2019."""

import torch
from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._dropout import dropped
from edgewise.nn._stock import is_stock
from edgewise.nn.conv._diffusion import Diffusion


class APPNPConv(nn.Module):
    r"""Takes k steps of personalised PageRank from the input x.

    .. math::

        h^{(0)} = x \qquad h^{(i+1)} = (1 - \alpha) S h^{(i)} + \alpha x

    S is the adjacency matrix as `GraphConv` normalises it, or the weights as `EdgeWeightNorm` does.

    Paper: Gasteiger, Bojchevski and Günnemann, "Predict then Propagate: Graph Neural Networks meet
    Personalized PageRank", 2019.

    Args:
        k: How many steps to take along the edges.
        alpha: The share of the first input in each step.
        edge_drop: The probability of dropping each edge in each step. Default: 0.0.

    >>> dgl.nn.APPNPConv(k=3, alpha=0.1)(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10)).shape
    torch.Size([3, 10])
    """

    def __init__(self, k: int, alpha: float, edge_drop: float = 0.0) -> None:
        super().__init__()
        self._k, self._alpha = k, alpha
        self.edge_drop = nn.Dropout(edge_drop)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Apply the layer.

        Args:
            graph: A homogeneous graph.
            feat: The features of the nodes, as (nodes, ...).
            edge_weight: A weight for each edge. It defaults to 1.

        Returns:
            The propagated features, in the same shape.
        """
        step = Diffusion(self, graph, feat, None, edge_weight, source_degree="u")
        weight, restart = (1 - self._alpha) * step.weight, self._alpha * feat
        for _ in range(self._k):
            if is_stock(self.edge_drop, nn.Dropout) and not self.edge_drop.inplace:
                kept = dropped(self.edge_drop, weight)  # Dropout commutes with the factors.
            elif edge_weight is None:
                kept = (
                    weight * dropped(self.edge_drop, torch.ones_like(weight).unsqueeze(1)).flatten()
                )
            else:
                kept = (1 - self._alpha) * dropped(self.edge_drop, step.weight.clone())
            feat = step(feat, restart, kept)
        return feat
