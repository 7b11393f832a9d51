"""Veličković et al., "Graph Attention Networks", 2018."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise._kernels.linear import apply_linear, linear
from edgewise.nn.conv._heads import MultiHead
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    Size,
    check_input_size,
    dropout_rate,
    layer_inputs,
    reset_for_relu,
    residual_map,
)
from edgewise.ops.arguments import check_features
from edgewise.ops.fused import attention


class GATConv(MultiHead):
    """Graph attention. For each head, with `z = W h`:

        a[e] = w[e] * dropout(softmax over u -> v of leaky_relu(attn_l . z[u] + attn_r . z[v]))
        h'[v] = activation(b + residual(h[v]) + sum over u -> v of a[e] * z[u])

    A pair as `in_feats` gives sources and destinations each their own W.

    >>> conv = GATConv(10, 2, num_heads=3)
    >>> conv(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10)).shape
    torch.Size([3, 3, 2])
    """

    def __init__(
        self,
        in_feats: Size,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = False,
        activation: Activation = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(in_feats, out_feats, num_heads, allow_zero_in_degree)
        self._add_maps(in_feats)
        self.attn_l, self.attn_r = self._vector(), self._vector()
        self._add_elementwise(feat_drop, attn_drop, negative_slope)
        width = num_heads * out_feats
        self.res_fc = residual_map(self._in_dst_feats, width, bias) if residual else None
        self.has_linear_res = isinstance(self.res_fc, nn.Linear)
        self.has_explicit_bias = bias and not self.has_linear_res
        self.bias = nn.Parameter(torch.empty(width)) if self.has_explicit_bias else None
        self.reset_parameters()
        self.activation = activation

    def reset_parameters(self) -> None:
        """Glorot's normal distribution with the gain of ReLU for weights, and zeros for biases."""
        reset_for_relu(*self._maps(), self.attn_l, self.attn_r, self.res_fc)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self,
        graph: Any,
        feat: Features,
        edge_weight: Tensor | None = None,
        get_attention: bool = False,
    ) -> Any:
        """Maps (sources, *, in_feats), or a pair, to (destinations, *, num_heads, out_feats).

        With `get_attention`, also returns a as (edges, *, num_heads, 1).
        """
        if isinstance(edge_weight, bool):  # Older programs have get_attention in this place.
            edge_weight, get_attention = None, edge_weight
        adjacency, src, dst = layer_inputs(self, graph, feat, self.feat_drop)
        check_features(adjacency, dst, "v", "GATConv")
        check_input_size(self, src, self._in_src_feats)
        check_input_size(self, dst, self._in_dst_feats)
        maps = self._maps()
        z = apply_linear(maps[0], src)
        if len(maps) == 1 and not isinstance(feat, tuple):
            key, query = _scores(z, self.attn_l, self.attn_r)
            query = query[: adjacency.num_dst]
        else:
            (key,) = _scores(z, self.attn_l)
            (query,) = _scores(apply_linear(maps[-1], dst), self.attn_r)

        # Dimensions between the first and the last act as more heads.
        copies = src.shape[1:-1].numel()
        heads = (copies * self._num_heads, self._out_feats)
        bias = self.bias if self.bias is None or copies == 1 else self.bias.repeat(copies)
        result = attention(
            adjacency,
            query,
            key,
            z.reshape(z.shape[0], *heads),
            score="additive",
            negative_slope=self.leaky_relu.negative_slope,
            dropout=dropout_rate(self.attn_drop),
            edge_weight=edge_weight,
            bias=None if bias is None else bias.view(heads),
            get_attention=get_attention,
        )
        out = self._checked(adjacency, result[0] if get_attention else result)
        shape = (*src.shape[1:-1], self._num_heads)
        if src.ndim > 2:
            out = out.unflatten(1, shape)
        out = self._finish(out, dst, self.res_fc, self.activation)
        return (out, result[1].unflatten(1, shape)) if get_attention else out


def _scores(z: Tensor, *vectors: Tensor) -> list[Tensor]:
    """Each head of z (nodes, *, heads x size) times that head of each vector, as (nodes, -1, 1).

    One product with a block-diagonal matrix reads z once, and makes no temporary of its size.
    """
    heads = vectors[0].shape[1]
    blocks = torch.diag_embed(torch.cat(vectors).mT, dim1=1, dim2=2)
    products = linear(z, blocks.reshape(len(vectors) * heads, -1))
    return [part.flatten(1).unsqueeze(2) for part in products.split(heads, -1)]
