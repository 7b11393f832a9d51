"""Veličković et al., "Graph Attention Networks", 2018."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import apply_linear
from edgewise.fusion.dropouts import before_dropout
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._precision import widened
from edgewise.nn._shapes import unflattened
from edgewise.nn._stock import is_stock_linear, stock
from edgewise.nn.conv._attended_inputs import (
    has_many_sources,
    input_scores,
    mapped_sums,
    sums_first,
)
from edgewise.nn.conv._heads import MultiHead, head_scores
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    Size,
    check_rows,
    layer_inputs,
    reset_for_relu,
    residual_map,
)
from edgewise.ops.fused import attention


class GATConv(MultiHead):
    r"""Graph attention: each node takes a weighted mean of its neighbours, with learnt weights.

    .. math::

        z = W h

        a_e = w_e \operatorname{dropout}(\operatorname{softmax}_{e: u \to v}(
        \operatorname{LeakyReLU}(l \cdot z_u + r \cdot z_v)))

        h'_v = \operatorname{activation}(b + \operatorname{residual}(h_v)
        + \sum_{e: u \to v} a_e z_u)

    This holds for each head. The vectors l and r are `attn_l` and `attn_r`, and w are the optional
    edge weights. A pair as `in_feats` gives sources and destinations each their own W.

    Paper: Veličković et al., "Graph Attention Networks", 2018.

    Args:
        in_feats: Features of each node, or a pair for the sources and the destinations.
        out_feats: Features of each head in the result.
        num_heads: How many attention heads there are.
        feat_drop: The probability of dropping each number of the input. Default: 0.0.
        attn_drop: The probability of dropping each attention weight. Default: 0.0.
        negative_slope: The slope of `leaky_relu` below 0. Default: 0.2.
        residual: Whether to add h[v], through a linear map if the sizes differ. Default: False.
        activation: A function of the result. By default there is none.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. They would
            get no message, so `dgl.add_self_loop` is usually the better fix. Default: False.
        bias: Whether to learn a bias. Default: True.

    >>> conv = dgl.nn.GATConv(10, 2, num_heads=3)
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

    @stock
    def forward(
        self,
        graph: DGLGraph,
        feat: Features,
        edge_weight: Tensor | None = None,
        get_attention: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes, ...,
                in_feats).
            edge_weight: A weight for each edge. It defaults to 1.
            get_attention: Whether to return the attention weights too. Default: False.

        Returns:
            The new features, as (destinations, ..., num_heads, out_feats). With `get_attention`, a
            pair of that and the attention weights, as (edges, ..., num_heads, 1).
        """
        if isinstance(edge_weight, bool):  # Older programs have get_attention in this place.
            edge_weight, get_attention = None, edge_weight
        relation, src, dst = layer_inputs(self, graph, feat, self.feat_drop)
        self._check_ends(relation, src, dst)
        own_dst = dst if isinstance(feat, tuple) or not hasattr(self, "fc") else None
        if self._sums_first(relation, src):
            out, kept = self._sum_and_map(relation, src, own_dst, edge_weight)
            weights = kept.clone() if get_attention else None  # The backward pass reads those.
        else:
            out, weights = self._map_and_sum(relation, src, own_dst, edge_weight, get_attention)
        out, shape = self._checked(relation, out), (*src.shape[1:-1], self._num_heads)
        if src.ndim > 2:
            out = unflattened(out, 1, shape)
        out = before_dropout(self._finish(out, dst, self.res_fc, self.activation))
        return (
            (out, unflattened(weights, 1, shape)) if get_attention and weights is not None else out
        )

    def _map_and_sum(
        self,
        relation: Layouts,
        src: Tensor,
        dst: Tensor | None,
        edge_weight: Tensor | None,
        get_attention: bool,
    ) -> tuple[Tensor, Tensor | None]:
        """The sums with the bias, and the weights. A `dst` of None is the first sources."""
        maps = self._maps()
        z = apply_linear(maps[0], src)
        if dst is None:
            key, query = head_scores(z, self.attn_l, self.attn_r)
            query = query[: relation.num_dst]
        else:
            (key,) = head_scores(z, self.attn_l)
            (query,) = head_scores(apply_linear(maps[-1], dst), self.attn_r)

        # Dimensions between the first and the last act as more heads.
        shape = (*src.shape[1:-1], self._num_heads)
        copies = src.shape[1:-1].numel()
        heads = (copies * self._num_heads, self._out_feats)
        z = z.reshape(z.shape[0], *heads)
        bias = self.bias if self.bias is None or copies == 1 else self.bias.repeat(copies)
        bias = None if bias is None else bias.view(heads)
        if self._can_fuse():
            result = self._fused(relation, query, key, z, edge_weight, bias, get_attention)
            return result if get_attention else (result, None)
        edges = Messages(self, relation)
        scores = unflattened(edges.combine(key, "u", "add", query, "v"), 1, shape)
        weights = self._weights(relation, self.leaky_relu(scores)).flatten(1, -2)
        if edge_weight is not None:
            check_rows(self, relation, edge_weight, "e")
            weights = edges.combine(widened(weights), "e", "mul", widened(edge_weight), "e")
        out = edges.wide_sum(z, "u", weights)
        return (out if bias is None else out + bias).to(z.dtype), weights.to(z.dtype)

    def _sums_first(self, relation: Layouts, src: Tensor) -> bool:
        if not has_many_sources(relation) or not self._can_fuse():
            return False
        maps, width = self._maps(), self._num_heads * self._out_feats
        are_matrices = all(
            is_stock_linear(each) and each.bias is None and len(each.weight) == width
            for each in maps
        )
        return are_matrices and sums_first(relation, src, maps[0].weight, self._num_heads)

    def _sum_and_map(
        self, relation: Layouts, src: Tensor, dst: Tensor | None, edge_weight: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The same as `_map_and_sum`, with the same weights dropped."""
        maps = self._maps()
        if dst is None:
            key, query = input_scores(src, maps[0].weight, self.attn_l, self.attn_r)
            query = query[: relation.num_dst]
        else:
            (key,) = input_scores(src, maps[0].weight, self.attn_l)
            (query,) = input_scores(dst, maps[-1].weight, self.attn_r)
        _, weights = self._fused(relation, query, key, None, edge_weight, None, True)
        out = mapped_sums(relation, src, weights, maps[0].weight)
        if self.bias is not None:
            out += self.bias.view(out.shape[1:])
        return out, weights

    def _fused(
        self,
        relation: Layouts,
        query: Tensor,
        key: Tensor,
        value: Tensor | None,
        edge_weight: Tensor | None,
        bias: Tensor | None,
        get_attention: bool,
    ) -> Any:
        return attention(
            relation,
            query,
            key,
            value,
            score="additive",
            negative_slope=self.leaky_relu.negative_slope,
            dropout=self._dropout_rate(),
            edge_weight=edge_weight,
            bias=bias,
            get_attention=get_attention,
        )
