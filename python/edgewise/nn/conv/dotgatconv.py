"""Graph attention with the scores of Vaswani et al., "Attention Is All You Need", 2017."""

from typing import Any

from torch import nn

from edgewise._kernels.linear import apply_linear
from edgewise.nn.conv._shared import Features, NeedsInEdges, Size, check_matrices, layer_inputs
from edgewise.ops.fused import attention
from edgewise.utils import expand_as_pair


class DotGatConv(NeedsInEdges):
    """Dot-product graph attention. For each head, with `z = W h`:

        a[e] = softmax over u -> v of z[u] . z[v] / sqrt(out_feats)
        h'[v] = sum over u -> v of a[e] * z[u]

    A pair as `in_feats` gives sources and destinations each their own W.

    >>> conv = DotGatConv(10, 2, num_heads=3)
    >>> conv(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10)).shape
    torch.Size([3, 3, 2])
    """

    def __init__(
        self, in_feats: Size, out_feats: int, num_heads: int, allow_zero_in_degree: bool = False
    ) -> None:
        super().__init__()
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats, self._num_heads = out_feats, num_heads
        self._allow_zero_in_degree = allow_zero_in_degree
        width = num_heads * out_feats
        if isinstance(in_feats, tuple):
            self.fc_src = nn.Linear(self._in_src_feats, width, bias=False)
            self.fc_dst = nn.Linear(self._in_dst_feats, width, bias=False)
        else:
            self.fc = nn.Linear(in_feats, width, bias=False)

    def forward(self, graph: Any, feat: Features, get_attention: bool = False) -> Any:
        """Maps (sources, in_feats), or a pair, to (destinations, num_heads, out_feats).

        With `get_attention`, also returns a as (edges, num_heads, 1).
        """
        adjacency, src, dst = layer_inputs(self, graph, feat)
        check_matrices(self, adjacency, src, dst)
        heads = (self._num_heads, self._out_feats)
        shared = hasattr(self, "fc")
        key = apply_linear(self.fc if shared else self.fc_src, src).unflatten(1, heads)
        if shared and not isinstance(feat, tuple):
            query = key[: adjacency.num_dst] if graph.is_block else key
        else:
            query = apply_linear(self.fc if shared else self.fc_dst, dst).unflatten(1, heads)
        result = attention(adjacency, query, key, get_attention=get_attention)
        if get_attention:
            return self._checked(adjacency, result[0]), result[1]
        return self._checked(adjacency, result)
