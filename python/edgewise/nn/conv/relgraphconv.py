"""Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks", 2018."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise._kernels.linear import linear
from edgewise.nn._typed_rows import TypedSources, typed_product, typed_sources
from edgewise.nn.conv._messages import Messages, sum_of_own_messages
from edgewise.nn.conv._shared import Activation, activate, check_input_size, layer_inputs
from edgewise.nn.linear import TypedLinear
from edgewise.nn.utils.products import holds_ids
from edgewise.structure.ids import check_range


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
        num_bases = num_rels if num_bases is None or num_bases < 1 else num_bases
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

        A vector of int64 as `feat` stands for one-hot rows, except with "bdd". The order of the
        edges does not matter, and so neither does `presorted`.
        """
        adjacency, src, dst = layer_inputs(self, g, feat)
        typed = self.linear_r
        one_hot = holds_ids(src) and typed.regularizer != "bdd"
        if one_hot:
            check_range(src, typed.in_size, "feat", "RelGraphConv")
        else:
            check_input_size(self, src, typed.in_size, most_dims=2)
        if type(self).message is RelGraphConv.message:
            pairs = typed_sources(adjacency, etypes, typed.num_types, "RelGraphConv")
            out = Messages(self, pairs.edges).reduce("sum", self._sent(pairs, src), "u", norm)
        else:
            self.presorted = presorted
            out = sum_of_own_messages(self, g, {"h": src}, {"etype": etypes, "norm": norm})
        if self.layer_norm:
            out = self.layer_norm_weight(out)
        if self.bias:
            out = out + self.h_bias
        if self.self_loop:
            own, loop = dst[: adjacency.num_dst], self.loop_weight
            out = out + loop[own] if one_hot else linear(own, loop.T, out)
        return self.dropout(activate(self.activation, out))

    def _sent(self, pairs: TypedSources, src: Tensor) -> Tensor:
        matrices = self.linear_r._matrices()
        if holds_ids(src):
            types, nodes = pairs.ids()
            return matrices[types, src[nodes]]
        rows = Messages(self, pairs.nodes).gather(src, "v")
        return typed_product(pairs.types, rows, matrices, "RelGraphConv")
