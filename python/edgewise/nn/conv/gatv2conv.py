"""Brody, Alon and Yahav, "How Attentive are Graph Attention Networks?", 2022."""

from torch import Tensor

from edgewise.errors import DGLError
from edgewise.fusion.dropouts import before_dropout
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.conv._heads import MultiHead
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    Size,
    layer_inputs,
    reset_for_relu,
    residual_map,
    without_lone_head,
)
from edgewise.ops.fused import attention

__all__ = ["DGLError", "GATv2Conv"]  # Programs import the error from here too.


class GATv2Conv(MultiHead):
    r"""Graph attention whose ranking of neighbours depends on the destination.

    .. math::

        a_e = \operatorname{dropout}(\operatorname{softmax}_{e: u \to v}(
        \text{attn} \cdot \operatorname{LeakyReLU}(S h_u + D h_v)))

        h'_v = \operatorname{activation}(\operatorname{residual}(h_v) + \sum_{e: u \to v} a_e S h_u)

    This holds for each head. The maps S and D are `fc_src` and `fc_dst`.

    Paper: Brody, Alon and Yahav, "How Attentive are Graph Attention Networks?", 2022.

    Args:
        in_feats: Features of each node, or a pair for the sources and the destinations.
        out_feats: Features of each head in the result.
        num_heads: How many attention heads there are.
        feat_drop: The probability of dropping each number of the input. Default: 0.0.
        attn_drop: The probability of dropping each attention weight. Default: 0.0.
        negative_slope: The slope of `leaky_relu` below 0. Default: 0.2.
        residual: Whether to add h[v], through a linear map if the sizes differ. Default: False.
        activation: A function of the result. By default there is none.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. Default:
            False.
        bias: Whether to learn a bias. Default: True.
        share_weights: Whether `fc_src` and `fc_dst` are one map. It needs one size as `in_feats`.
            Default: False.

    >>> conv = dgl.nn.GATv2Conv(10, 2, num_heads=3)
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
        share_weights: bool = False,
    ) -> None:
        super().__init__(in_feats, out_feats, num_heads, allow_zero_in_degree)
        if share_weights and isinstance(in_feats, tuple):
            raise DGLError(
                f"GATv2Conv: share_weights needs one size as in_feats, not the pair {in_feats}."
            )
        self.fc_src = self._map(self._in_src_feats, bias)
        self.fc_dst = self.fc_src if share_weights else self._map(self._in_dst_feats, bias)
        self.attn = self._vector()
        self._add_elementwise(feat_drop, attn_drop, negative_slope)
        width = num_heads * out_feats
        self.res_fc = residual_map(self._in_dst_feats, width, bias) if residual else None
        self.activation = activation
        self.share_weights = share_weights
        self.bias = bias
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's normal distribution with the gain of ReLU for weights, and zeros for biases."""
        fc_dst = None if self.share_weights else self.fc_dst
        reset_for_relu(self.fc_src, fc_dst, self.attn, self.res_fc)

    def forward(
        self, graph: DGLGraph, feat: Features, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                in_feats).
            get_attention: Whether to return the attention weights too. Default: False.

        Returns:
            The new features, as (destinations, num_heads, out_feats). With `get_attention`, a pair
            of that and the attention weights, as (edges, num_heads, 1).
        """
        relation, src, dst = layer_inputs(self, graph, without_lone_head(feat), self.feat_drop)
        self._check_ends(relation, src, dst, most_dims=2)
        paired = isinstance(feat, tuple)
        maps = [self.fc_src] if self.share_weights and not paired else self._maps()
        key, query = self._ends(maps, src, dst, paired)
        if self._can_fuse():
            result = attention(
                relation,
                query,
                key,
                score="gatv2",
                vector=self.attn[0],
                negative_slope=self.leaky_relu.negative_slope,
                dropout=self._dropout_rate(),
                get_attention=get_attention,
            )
            out, weights = result if get_attention else (result, None)
        else:
            edges = Messages(self, relation)
            hidden = self.leaky_relu(edges.combine(key, "u", "add", query, "v"))
            weights = self._weights(relation, (hidden * self.attn).sum(-1, keepdim=True))
            out, weights = edges.wide_sum(key, "u", weights).to(key.dtype), weights.to(key.dtype)
        out = self._finish(self._checked(relation, out), dst, self.res_fc, self.activation)
        out = before_dropout(out)
        return (out, weights) if get_attention and weights is not None else out
