"""Brody, Alon and Yahav, "How Attentive are Graph Attention Networks?", 2022."""

from typing import Any

from edgewise.errors import DGLError
from edgewise.nn.conv._heads import MultiHead
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    Size,
    check_matrices,
    dropout_rate,
    layer_inputs,
    reset_for_relu,
    residual_map,
    without_lone_head,
)
from edgewise.ops.fused import attention

__all__ = ["DGLError", "GATv2Conv"]  # Programs import the error from here too.


class GATv2Conv(MultiHead):
    """Graph attention whose ranking of neighbours depends on the destination. For each head:

        a[e] = dropout(softmax over u -> v of attn . leaky_relu(fc_src(h[u]) + fc_dst(h[v])))
        h'[v] = activation(residual(h[v]) + sum over u -> v of a[e] * fc_src(h[u]))

    With `share_weights`, and a single size as `in_feats`, the two maps are one.

    >>> conv = GATv2Conv(10, 2, num_heads=3)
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
        self.fc_src = self._map(self._in_src_feats, bias)
        one_map = share_weights and not isinstance(in_feats, tuple)
        self.fc_dst = self.fc_src if one_map else self._map(self._in_dst_feats, bias)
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

    def forward(self, graph: Any, feat: Features, get_attention: bool = False) -> Any:
        """Maps (sources, in_feats), or a pair, to (destinations, num_heads, out_feats).

        With `get_attention`, also returns a as (edges, num_heads, 1).
        """
        adjacency, src, dst = layer_inputs(self, graph, without_lone_head(feat), self.feat_drop)
        check_matrices(self, adjacency, src, dst)
        paired = isinstance(feat, tuple)
        maps = [self.fc_src] if self.share_weights and not paired else self._maps()
        key, query = self._ends(maps, src, dst, paired)
        result = attention(
            adjacency,
            query,
            key,
            score="gatv2",
            vector=self.attn[0],
            negative_slope=self.leaky_relu.negative_slope,
            dropout=dropout_rate(self.attn_drop),
            get_attention=get_attention,
        )
        out = self._checked(adjacency, result[0] if get_attention else result)
        out = self._finish(out, dst, self.res_fc, self.activation)
        return (out, result[1]) if get_attention else out
