"""Satorras, Hoogeboom and Welling, "E(n) Equivariant Graph Neural Networks", 2021."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise._kernels.torch_private import is_tracing, runs_forward_alone
from edgewise.nn.conv._messages import Messages, refuse_own_message
from edgewise.nn.conv._shared import Features, check_rows, edge_inputs, layer_inputs


class EGNNConv(nn.Module):
    """Updates features h, and coordinates x that move with any rotation or shift of the input:

        m[e] = edge_mlp(h[u], h[v], |x[u] - x[v]| ** 2, f[e])
        x'[v] = x[v] + mean over u -> v of coord_mlp(m[e]) * (x[u] - x[v]) / |x[u] - x[v]|
        h'[v] = node_mlp(h[v], sum over u -> v of m[e])

    An edge between coincident points moves nothing.

    >>> conv = EGNNConv(10, hidden_size=8, out_size=2)
    >>> h, x = conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.rand(3, 3))
    >>> h.shape, x.shape
    (torch.Size([3, 2]), torch.Size([3, 3]))
    """

    def __init__(
        self, in_size: int, hidden_size: int, out_size: int, edge_feat_size: int = 0
    ) -> None:
        super().__init__()
        self.in_size, self.hidden_size, self.out_size = in_size, hidden_size, out_size
        self.edge_feat_size = edge_feat_size

        def mlp(first: int, last: int, bias: bool = True) -> nn.Sequential:
            return nn.Sequential(
                nn.Linear(first, hidden_size), nn.SiLU(), nn.Linear(hidden_size, last, bias)
            )

        self.edge_mlp = mlp(2 * in_size + 1 + edge_feat_size, hidden_size).append(nn.SiLU())
        self.node_mlp = mlp(in_size + hidden_size, out_size)
        self.coord_mlp = mlp(hidden_size, 1, bias=False)

    def forward(
        self, graph: Any, node_feat: Features, coord_feat: Features, edge_feat: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Returns h' as (destinations, out_size), and x' with as many coordinates as x."""
        refuse_own_message(self)
        adjacency, src, dst = layer_inputs(self, graph, node_feat)
        _, x_src, x_dst = layer_inputs(self, graph, coord_feat)
        check_rows(self, adjacency, src, "u", self.in_size)
        check_rows(self, adjacency, dst, "v", self.in_size)
        edges = Messages(self, adjacency)
        offset = edges.combine(x_src, "u", "sub", x_dst, "v")
        squared = offset.square().sum(1, keepdim=True)
        extra = [squared, *edge_inputs(self, adjacency, edge_feat, self.edge_feat_size)]

        mlp: Any = self.edge_mlp
        opens = type(mlp) is nn.Sequential and not is_tracing() and runs_forward_alone(mlp)
        first, *rest = mlp if opens else [mlp]
        m, at, own = edges.split_linear(first, src, dst, extra)
        m = m if own is None else edges.combine(m, at, "add", own, "v")
        for module in rest:
            m = module(m)

        apart = squared > 0
        inverse_length = torch.where(apart, squared, 1).rsqrt() * apart
        shift = edges.reduce("mean", offset, "e", self.coord_mlp(m) * inverse_length)
        return self.node_mlp(torch.cat([dst, edges.reduce("sum", m, "e")], -1)), x_dst + shift
