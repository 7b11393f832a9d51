"""Gasteiger, Bojchevski and Günnemann, "Predict then Propagate: Graph Neural Networks meet
Personalized PageRank", 2019."""

from typing import Any

from torch import Tensor, nn

from edgewise.nn.conv._diffusion import Diffusion


class APPNPConv(nn.Module):
    """k steps of personalised PageRank from the input x: `h = (1 - alpha) * S @ h + alpha * x`.

    S is the adjacency matrix as `GraphConv` normalises it, or the weights as `EdgeWeightNorm`
    does. In training, each step drops edges anew with the probability `edge_drop`.

    >>> APPNPConv(k=3, alpha=0.1)(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10)).shape
    torch.Size([3, 10])
    """

    def __init__(self, k: int, alpha: float, edge_drop: float = 0.0) -> None:
        super().__init__()
        self._k, self._alpha = k, alpha
        self.edge_drop = nn.Dropout(edge_drop)

    def forward(self, graph: Any, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Maps (nodes, *) to the same shape."""
        step = Diffusion(self, graph, feat, None, edge_weight, source_degree="u")
        weight, restart = (1 - self._alpha) * step.weight, self._alpha * feat
        for _ in range(self._k):
            feat = step(feat, restart, self.edge_drop(weight))
        return feat
