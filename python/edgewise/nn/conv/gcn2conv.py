"""Chen et al., "Simple and Deep Graph Convolutional Networks", 2020."""

import math

import torch
from torch import Tensor, nn

from edgewise._kernels.linear import linear
from edgewise.fusion.dropouts import before_dropout
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.conv._diffusion import Diffusion
from edgewise.nn.conv._shared import Activation, NeedsInEdges, activate, check_rows, optional_bias


class GCN2Conv(NeedsInEdges):
    r"""GCNII, a graph convolution for deep models, which keeps returning to the first input h0.

    .. math::

        \beta = \log(\lambda / \text{layer} + 1)

        h' = \operatorname{activation}(b + ((1 - \alpha) S h + \alpha h_0) ((1 - \beta) I
        + \beta W_1))

    Without `project_initial_features`, h0 has a matrix W2 of its own. S is the adjacency matrix
    over the root of both ends' in-degrees, or the weights as `EdgeWeightNorm` leaves them.

    Paper: Chen et al., "Simple and Deep Graph Convolutional Networks", 2020.

    Args:
        in_feats: Features of each node.
        layer: The layer's place in the model, counted from 1.
        alpha: The share of the first input in each step. Default: 0.1.
        lambda_: Sets beta, together with `layer`. Default: 1.
        project_initial_features: Whether W1 serves for h0 too. Default: True.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. Default:
            False.
        bias: Whether to learn a bias. Default: True.
        activation: A function of the result. By default there is none.

    >>> h = torch.ones(3, 10)
    >>> dgl.nn.GCN2Conv(10, layer=1)(dgl.graph(([0, 1, 2], [1, 2, 0])), h, h).shape
    torch.Size([3, 10])
    """

    def __init__(
        self,
        in_feats: int,
        layer: int,
        alpha: float = 0.1,
        lambda_: float = 1,
        project_initial_features: bool = True,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        self._in_feats, self._project_initial_features = in_feats, project_initial_features
        self.alpha, self.beta = alpha, math.log(lambda_ / layer + 1)
        self._bias, self._activation = bias, activation
        self._allow_zero_in_degree = allow_zero_in_degree
        shape = (in_feats, in_feats)
        self.weight1 = nn.Parameter(torch.empty(shape))
        self.weight2 = None if project_initial_features else nn.Parameter(torch.empty(shape))
        self.bias = optional_bias(in_feats, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """The standard normal distribution for the weights, and zeros for the bias."""
        nn.init.normal_(self.weight1)
        if self.weight2 is not None:
            nn.init.normal_(self.weight2)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, graph: DGLGraph, feat: Tensor, feat_0: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Apply the layer.

        Args:
            graph: A homogeneous graph.
            feat: The features of the nodes, as (nodes, ..., in_feats).
            feat_0: The input h0 of the model's first layer. Rows beyond the nodes are not used.
            edge_weight: A weight for each edge. It defaults to 1.

        Returns:
            The new features, in the shape of `feat`.
        """
        step = Diffusion(self, graph, feat, self._in_feats, edge_weight)
        weight, start = (1 - self.alpha) * step.weight, self.alpha * feat_0[: feat.shape[0]]
        check_rows(self, step.relation, start, "v", self._in_feats)
        if self.weight2 is None:
            out = self._mix(step(feat, start, weight), self.weight1, self.bias)
        else:
            out = self._mix(start, self.weight2, self.bias)
            out = self._mix(step(feat, None, weight), self.weight1, out)
        out = self._checked(step.relation, out)
        return before_dropout(activate(self._activation, out))

    def _mix(self, h: Tensor, weight: Tensor, addend: Tensor | None) -> Tensor:
        identity = torch.eye(self._in_feats, dtype=weight.dtype, device=weight.device)
        return linear(h, ((1 - self.beta) * identity + self.beta * weight).T, addend)

    def extra_repr(self) -> str:
        return f"in={self._in_feats}, alpha={self.alpha}, beta={self.beta}"
