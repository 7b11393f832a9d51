"""Wang et al., "Dynamic Graph CNN for Learning on Point Clouds", 2019."""

import torch
from torch import Tensor, nn

from edgewise._kernels.linear import apply_linear, linear
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._stock import is_stock_linear
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    Features,
    NeedsInEdges,
    check_rows,
    layer_inputs,
    size_taken,
)


class EdgeConv(NeedsInEdges):
    r"""The edge convolution for point clouds.

    .. math::

        h'_v = \max_{e: u \to v} \operatorname{bn}(\Theta(h_v - h_u) + \Phi(h_v))

    The batch norm `bn` is over the edges, and is there only with `batch_norm`.

    Paper: Wang et al., "Dynamic Graph CNN for Learning on Point Clouds", 2019.

    Args:
        in_feat: Features of each node.
        out_feat: Features of each node in the result.
        batch_norm: Whether to apply batch normalisation. Default: False.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. Default:
            False.

    >>> dgl.nn.EdgeConv(10, 2)(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        batch_norm: bool = False,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__()
        self.batch_norm, self._allow_zero_in_degree = batch_norm, allow_zero_in_degree
        self.theta = nn.Linear(in_feat, out_feat)
        self.phi = nn.Linear(in_feat, out_feat)
        if batch_norm:
            self.bn = nn.BatchNorm1d(out_feat)

    def forward(self, g: DGLGraph, feat: Features) -> Tensor:
        """Apply the layer.

        Args:
            g: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes, in_feat).

        Returns:
            The new features, as (destinations, out_feat).
        """
        relation, src, dst = layer_inputs(self, g, feat)
        size = size_taken(self.theta)
        check_rows(self, relation, src, "u", size)
        check_rows(self, relation, dst, "v", size)
        edges, own = Messages(self, relation), apply_linear(self.phi, dst)
        if is_stock_linear(self.theta):
            values, at = linear(src, -self.theta.weight), "u"
            own = own - (values if dst is src else linear(dst, -self.theta.weight))
            own = own if self.theta.bias is None else own + self.theta.bias
        else:
            values, at = self.theta(edges.combine(dst, "v", "sub", src, "u")), "e"
        if self.batch_norm:
            out = edges.reduce("max", self.bn(edges.combine(values, at, "add", own, "v")), "e")
        else:
            out = torch.where(edges.reached(own.ndim), edges.reduce("max", values, at) + own, 0)
        return self._checked(relation, out)
