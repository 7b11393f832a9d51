"""Du et al., "Topology Adaptive Graph Convolutional Networks", 2017."""

import torch
from torch import Tensor, nn

from edgewise._kernels.linear import apply_linear, linear
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._stock import is_stock_linear
from edgewise.nn.conv._diffusion import Diffusion
from edgewise.nn.conv._shared import Activation, activate


class TAGConv(nn.Module):
    r"""A filter that is a polynomial of the adjacency matrix.

    .. math::

        h' = \operatorname{activation}(b + \sum_{i=0}^k S^i h W_i)

    S is the adjacency matrix over the root of both ends' in-degrees, or the weights as
    `EdgeWeightNorm` leaves them.

    Paper: Du et al., "Topology Adaptive Graph Convolutional Networks", 2017.

    Args:
        in_feats: Features of each node.
        out_feats: Features of each node in the result.
        k: How many steps to take along the edges. Default: 2.
        bias: Whether to learn a bias. Default: True.
        activation: A function of the result. By default there is none.

    >>> dgl.nn.TAGConv(10, 2, k=2)(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int = 2,
        bias: bool = True,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        self._in_feats, self._out_feats, self._k = in_feats, out_feats, k
        self._activation = activation
        self.lin = nn.Linear(in_feats * (k + 1), out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's normal distribution, with the gain of ReLU, for the weight."""
        nn.init.xavier_normal_(self.lin.weight, nn.init.calculate_gain("relu"))

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Apply the layer.

        Args:
            graph: A homogeneous graph.
            feat: The features of the nodes, as (nodes, ..., in_feats).
            edge_weight: A weight for each edge. It defaults to 1.

        Returns:
            The new features, as (nodes, ..., out_feats).
        """
        step = Diffusion(self, graph, feat, self._in_feats, edge_weight)
        if self._out_feats <= self._in_feats and is_stock_linear(self.lin):
            # Horner's rule moves the narrower outputs along the edges.
            *lower, highest = self.lin.weight.split(self._in_feats, 1)
            out = linear(feat, highest)
            for weight in reversed(lower):
                out = step(out, linear(feat, weight))
            out = out if self.lin.bias is None else out + self.lin.bias
        else:
            powers = [feat]
            for _ in range(self._k):
                powers.append(step(powers[-1]))
            out = apply_linear(self.lin, torch.cat(powers, -1))
        return activate(self._activation, out)
