"""Monninger et al., "SCENE: Reasoning about Traffic Scenes using Heterogeneous Graph Neural
Networks", 2023."""

from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._shapes import unflattened
from edgewise.nn.conv._heads import MultiHead, head_scores
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    Size,
    check_rows,
    layer_inputs,
    optional_bias,
    reset_for_relu,
    size_taken,
)


class EdgeGATConv(MultiHead):
    r"""Graph attention with edge features f.

    .. math::

        z = W h \qquad y = W_f f

        a_e = \operatorname{dropout}(\operatorname{softmax}_{e: u \to v}(
        \operatorname{LeakyReLU}(l \cdot z_u + r \cdot z_v + q \cdot y_e)))

        h'_v = \operatorname{activation}(b + \operatorname{residual}(h_v)
        + \sum_{e: u \to v} a_e (z_u + y_e))

    This holds for each head. The vectors l, r and q are `attn_l`, `attn_r` and `attn_edge`.

    Paper: Monninger et al., "SCENE: Reasoning about Traffic Scenes using Heterogeneous Graph Neural
    Networks", 2023.

    Args:
        in_feats: Features of each node, or a pair for the sources and the destinations.
        edge_feats: Features of each edge.
        out_feats: Features of each head in the result.
        num_heads: How many attention heads there are.
        feat_drop: The probability of dropping each number of the input. Default: 0.0.
        attn_drop: The probability of dropping each attention weight. Default: 0.0.
        negative_slope: The slope of `leaky_relu` below 0. Default: 0.2.
        residual: Whether to add `res_fc(h[v])`. Default: True.
        activation: A function of the result. By default there is none.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. Default:
            False.
        bias: Whether to learn a bias. Default: True.

    >>> conv = dgl.nn.EdgeGATConv(10, edge_feats=5, out_feats=4, num_heads=2)
    >>> conv(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10), torch.ones(3, 5)).shape
    torch.Size([3, 2, 4])
    """

    def __init__(
        self,
        in_feats: Size,
        edge_feats: int,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = True,
        activation: Activation = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(in_feats, out_feats, num_heads, allow_zero_in_degree)
        self._add_maps(in_feats)
        self.attn_l, self.attn_r = self._vector(), self._vector()
        self._add_elementwise(feat_drop, attn_drop, negative_slope)
        self.bias = optional_bias(num_heads * out_feats, bias)
        self.res_fc = self._map(self._in_dst_feats) if residual else None
        self._edge_feats = edge_feats
        self.fc_edge, self.attn_edge = self._map(edge_feats), self._vector()
        self.reset_parameters()
        self.activation = activation

    def reset_parameters(self) -> None:
        """Glorot's normal distribution with the gain of ReLU for weights, and zeros for biases."""
        reset_for_relu(*self._maps(), self.attn_l, self.attn_r)
        reset_for_relu(self.fc_edge, self.attn_edge, self.res_fc)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, graph: DGLGraph, feat: Features, edge_feat: Tensor, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes, ...,
                in_feats).
            edge_feat: The features of the edges, as (edges, edge_feats).
            get_attention: Whether to return the attention weights too. Default: False.

        Returns:
            The new features, as (destinations, ..., num_heads, out_feats). With `get_attention`, a
            pair of that and the attention weights, as (edges, ..., num_heads, 1).
        """
        relation, src, dst = layer_inputs(self, graph, feat, self.feat_drop)
        self._check_ends(relation, src, dst)
        check_rows(self, relation, edge_feat, "e", size_taken(self.fc_edge))
        edges = Messages(self, relation)
        z, z_dst = self._ends(self._maps(), src, dst, isinstance(feat, tuple))
        y = self._by_head(self.fc_edge, edge_feat)
        left, right = self._scores(z, self.attn_l), self._scores(z_dst, self.attn_r)
        own = self._scores(y, self.attn_edge)
        scores = edges.combine(edges.combine(left, "u", "add", right, "v"), "e", "add", own, "e")
        a = self._weights(relation, self.leaky_relu(scores))
        out = (edges.wide_sum(z, "u", a) + edges.wide_sum(y, "e", a)).to(z.dtype)
        if self.bias is not None:
            out = out + self.bias.view(self._num_heads, self._out_feats)
        out = self._finish(self._checked(relation, out), dst, self.res_fc, self.activation)
        return (out, a.to(z.dtype)) if get_attention else out

    def _scores(self, x: Tensor, vector: Tensor) -> Tensor:
        """`(x * vector).sum(-1, keepdim=True)`, without that product in memory."""
        joined = x.reshape(*x.shape[:-2], self._num_heads * self._out_feats)
        (scores,) = head_scores(joined, vector)
        return scores if x.ndim == 3 else unflattened(scores, 1, x.shape[1:-1])
