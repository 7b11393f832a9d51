"""Graph attention with the scores of Vaswani et al., "Attention Is All You Need", 2017."""

from torch import Tensor

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.conv._heads import MultiHead
from edgewise.nn.conv._shared import Features, Size, layer_inputs, without_lone_head
from edgewise.ops.fused import attention


class DotGatConv(MultiHead):
    r"""Dot-product graph attention.

    .. math::

        z = W h

        a_e = \operatorname{softmax}_{e: u \to v}(z_u \cdot z_v / \sqrt{d})

        h'_v = \sum_{e: u \to v} a_e z_u

    This holds for each head, with d as `out_feats`. A pair as `in_feats` gives sources and
    destinations each their own W.

    Paper: Vaswani et al., "Attention Is All You Need", 2017, for the scores.

    Args:
        in_feats: Features of each node, or a pair for the sources and the destinations.
        out_feats: Features of each head in the result.
        num_heads: How many attention heads there are.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. Default:
            False.

    >>> conv = dgl.nn.DotGatConv(10, 2, num_heads=3)
    >>> conv(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10)).shape
    torch.Size([3, 3, 2])
    """

    def __init__(
        self, in_feats: Size, out_feats: int, num_heads: int, allow_zero_in_degree: bool = False
    ) -> None:
        super().__init__(in_feats, out_feats, num_heads, allow_zero_in_degree)
        self._add_maps(in_feats)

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
        relation, src, dst = layer_inputs(self, graph, without_lone_head(feat))
        self._check_ends(relation, src, dst, most_dims=2)
        key, query = self._ends(self._maps(), src, dst, isinstance(feat, tuple))
        result = attention(relation, query, key, get_attention=get_attention)
        if get_attention:
            return self._checked(relation, result[0]), result[1]
        return self._checked(relation, result)
