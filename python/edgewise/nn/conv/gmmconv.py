"""Monti et al., "Geometric Deep Learning on Graphs and Manifolds using Mixture Model CNNs",
2017."""

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise._kernels.linear import apply_linear
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._shapes import unflattened
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    Features,
    NeedsInEdges,
    Size,
    check_input_size,
    check_rows,
    layer_inputs,
    optional_bias,
    reset_for_relu,
    residual_map,
    size_taken,
    without_lone_head,
)
from edgewise.ops.arguments import check_choice
from edgewise.utils import expand_as_pair


class GMMConv(NeedsInEdges):
    r"""MoNet: learnt Gaussians k over each edge's pseudo-coordinates p weigh the neighbours.

    .. math::

        w_{ek} = \exp(-\|(p_e - \mu_k) / \sigma_k\|^2 / 2)

        h'_v = b + \operatorname{residual}(h_v)
        + \sum_k \operatorname{aggregate}_{e: u \to v} w_{ek} h_u W_k

    Paper: Monti et al., "Geometric Deep Learning on Graphs and Manifolds using Mixture Model CNNs",
    2017.

    Args:
        in_feats: Features of each node, or a pair for the sources and the destinations.
        out_feats: Features of each node in the result.
        dim: How many pseudo-coordinates each edge has.
        n_kernels: How many Gaussians there are.
        aggregator_type: "sum", "mean" or "max". Default: "sum".
        residual: Whether to add h[v], through a linear map if the sizes differ. Default: False.
        bias: Whether to learn a bias. Default: True.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. Default:
            False.

    >>> conv = dgl.nn.GMMConv(10, 2, dim=5, n_kernels=4)
    >>> conv(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10), torch.ones(3, 5)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_feats: Size,
        out_feats: int,
        dim: int,
        n_kernels: int,
        aggregator_type: str = "sum",
        residual: bool = False,
        bias: bool = True,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__()
        check_choice(aggregator_type, ("sum", "mean", "max"), "aggregator_type", "GMMConv")
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats, self._dim, self._n_kernels = out_feats, dim, n_kernels
        self._allow_zero_in_degree = allow_zero_in_degree
        self._reducer = getattr(fn, aggregator_type)
        self.mu = nn.Parameter(torch.empty(n_kernels, dim))
        self.inv_sigma = nn.Parameter(torch.empty(n_kernels, dim))
        self.fc = nn.Linear(self._in_src_feats, n_kernels * out_feats, bias=False)
        self.res_fc = residual_map(self._in_dst_feats, out_feats, False) if residual else None
        self.bias = optional_bias(out_feats, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's normal distribution for the maps, and unit Gaussians with means near 0."""
        reset_for_relu(self.fc, self.res_fc)
        nn.init.normal_(self.mu, std=0.1)
        nn.init.ones_(self.inv_sigma)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, graph: DGLGraph, feat: Features, pseudo: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                in_feats).
            pseudo: The pseudo-coordinates of the edges, as (edges, dim).

        Returns:
            The new features, as (destinations, out_feats).
        """
        relation, src, dst = layer_inputs(self, graph, without_lone_head(feat))
        check_input_size(self, src, size_taken(self.fc), most_dims=2)
        check_rows(self, relation, pseudo, "e")
        pseudo = pseudo.unsqueeze(-1).flatten(1)
        check_input_size(self, pseudo, self._dim, per="edge")
        distance = ((pseudo.unsqueeze(1) - self.mu) * self.inv_sigma).square().sum(2, keepdim=True)
        z = unflattened(apply_linear(self.fc, src), 1, (self._n_kernels, self._out_feats))
        out = Messages(self, relation).reduce(self._reducer.__name__, z, "u", (-distance / 2).exp())
        out = self._checked(relation, out.sum(1))
        if self.res_fc is not None:
            check_rows(self, relation, dst, "v", self._in_dst_feats)
            out = out + self.res_fc(dst)
        return out if self.bias is None else out + self.bias
