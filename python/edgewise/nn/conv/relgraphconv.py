"""Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks", 2018."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise._kernels.linear import linear
from edgewise.nn._typed_rows import typed_product, typed_sources
from edgewise.nn.conv._messages import Messages, sum_of_own_messages
from edgewise.nn.conv._shared import Activation, check_input_size, layer_inputs
from edgewise.nn.linear import TypedLinear


class RelGraphConv(nn.Module):
    """The relational graph convolution, on one graph whose edges carry type ids:

        n[v] = layer_norm(sum over u -> v of norm[e] * h[u] @ W[type of e])
        h'[v] = dropout(activation(n[v] + h_bias + h[v] @ loop_weight))

    `regularizer` and `num_bases` are those of `TypedLinear`; `num_bases` defaults to `num_rels`.
    `low_mem`, which older programs pass, has no effect.

    >>> conv = RelGraphConv(10, 2, num_rels=3, regularizer="basis", num_bases=2)
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.tensor([2, 0])).shape
    torch.Size([3, 2])
    """

    presorted = False

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        num_rels: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
        bias: bool = True,
        activation: Activation = None,
        self_loop: bool = True,
        dropout: float = 0.0,
        layer_norm: bool = False,
        *,
        low_mem: bool = False,
    ) -> None:
        super().__init__()
        num_bases = num_rels if num_bases is None else num_bases
        self.linear_r = TypedLinear(in_feat, out_feat, num_rels, regularizer, num_bases)
        self.bias, self.self_loop, self.layer_norm = bias, self_loop, layer_norm
        if bias:
            self.h_bias = nn.Parameter(torch.zeros(out_feat))
        self.activation = activation
        if layer_norm:
            self.layer_norm_weight = nn.LayerNorm(out_feat)
        if self_loop:
            self.loop_weight = nn.Parameter(torch.empty(in_feat, out_feat))
            nn.init.xavier_uniform_(self.loop_weight, nn.init.calculate_gain("relu"))
        self.dropout = nn.Dropout(dropout)

    def message(self, edges: Any) -> dict[str, Tensor]:
        """What an edge sends. `forward` calls it only if a subclass overrides it."""
        sent = self.linear_r(edges.src["h"], edges.data["etype"], self.presorted)
        return {"m": sent * edges.data["norm"] if "norm" in edges.data else sent}

    def forward(
        self,
        g: Any,
        feat: Tensor,
        etypes: Any,
        norm: Tensor | None = None,
        *,
        presorted: bool = False,
    ) -> Tensor:
        """Maps (sources, in_feat) to (destinations, out_feat). `norm` is (edges, 1).

        The order of the edges does not matter, and so neither does `presorted`.
        """
        adjacency, src, dst = layer_inputs(self, g, feat)
        typed = self.linear_r
        check_input_size(self, src, typed.in_size, most_dims=2)
        if type(self).message is RelGraphConv.message:
            pairs = typed_sources(adjacency, etypes, typed.num_types, "RelGraphConv")
            rows = Messages(self, pairs.nodes).gather(src, "v")
            messages = typed_product(pairs.types, rows, typed._matrices(), "RelGraphConv")
            out = Messages(self, pairs.edges).reduce("sum", messages, "u", norm)
        else:
            self.presorted = presorted
            out = sum_of_own_messages(self, g, {"h": src}, {"etype": etypes, "norm": norm})
        if self.layer_norm:
            out = self.layer_norm_weight(out)
        if self.bias:
            out = out + self.h_bias
        if self.self_loop:
            out = linear(dst[: adjacency.num_dst], self.loop_weight.T, out)
        return self.dropout(out if self.activation is None else self.activation(out))
