"""Kamiński et al., "Rossmann-toolbox: a deep learning-based protocol for the prediction and design
of cofactor specificity in Rossmann fold proteins", 2022."""

import torch
from torch import Tensor, nn

from edgewise._kernels.linear import apply_linear
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._precision import widened
from edgewise.nn._shapes import unflattened
from edgewise.nn.conv._heads import head_scores
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    Features,
    NeedsInEdges,
    Size,
    check_rows,
    layer_inputs,
    optional_bias,
    reset_for_relu,
    size_taken,
    squeeze_lone_head,
    without_lone_head,
)
from edgewise.ops.softmax import edge_softmax
from edgewise.utils import expand_as_pair


class EGATConv(NeedsInEdges):
    r"""Graph attention that also updates the edge features f.

    .. math::

        f'_e = \operatorname{LeakyReLU}(W_i h_u + W_f f_e + W_j h_v + b)

        a_e = w_e \operatorname{softmax}_{e: u \to v}(\text{attn} \cdot f'_e)

        h'_v = \sum_{e: u \to v} a_e W h_u

    This holds for each head, with w the optional edge weights.

    Paper: Kamiński et al., "Rossmann-toolbox: a deep learning-based protocol for the prediction and
    design of cofactor specificity in Rossmann fold proteins", 2022.

    Args:
        in_node_feats: Features of each node, or a pair for the sources and the destinations.
        in_edge_feats: Features of each edge.
        out_node_feats: Features of each head of h'.
        out_edge_feats: Features of each head of f'.
        num_heads: How many attention heads there are.
        bias: Whether to learn a bias. Default: True.

    >>> conv = dgl.nn.EGATConv(10, 5, out_node_feats=4, out_edge_feats=6, num_heads=2)
    >>> h, f = conv(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10), torch.ones(3, 5))
    >>> h.shape, f.shape
    (torch.Size([3, 2, 4]), torch.Size([3, 2, 6]))
    """

    def __init__(
        self,
        in_node_feats: Size,
        in_edge_feats: int,
        out_node_feats: int,
        out_edge_feats: int,
        num_heads: int,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self._num_heads = num_heads
        self._in_src_node_feats, self._in_dst_node_feats = expand_as_pair(in_node_feats)
        self._out_node_feats, self._out_edge_feats = out_node_feats, out_edge_feats
        width = num_heads * out_edge_feats
        self.fc_node_src = nn.Linear(self._in_src_node_feats, num_heads * out_node_feats, False)
        self.fc_ni = nn.Linear(self._in_src_node_feats, width, bias=False)
        self.fc_nj = nn.Linear(self._in_dst_node_feats, width, bias=False)
        self.fc_fij = nn.Linear(in_edge_feats, width, bias=False)
        self.attn = nn.Parameter(torch.empty(1, num_heads, out_edge_feats))
        self.bias = optional_bias(width, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's normal distribution with the gain of ReLU for weights, and zeros for biases."""
        reset_for_relu(self.fc_node_src, self.fc_ni, self.fc_fij, self.fc_nj, self.attn)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self,
        graph: DGLGraph,
        nfeats: Features,
        efeats: Tensor,
        edge_weight: Tensor | None = None,
        get_attention: bool = False,
    ) -> tuple[Tensor, ...]:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            nfeats: The sources' features, or a pair with the destinations'. Each is (nodes,
                in_node_feats).
            efeats: The features of the edges, as (edges, in_edge_feats).
            edge_weight: A weight for each edge. It defaults to 1.
            get_attention: Whether to return the attention weights too. Default: False.

        Returns:
            h' as (destinations, num_heads, out_node_feats), and f' as (edges, num_heads,
            out_edge_feats). With `get_attention`, the attention weights follow, as (edges,
            num_heads, 1).
        """
        if isinstance(edge_weight, bool):  # Older programs have get_attention in this place.
            edge_weight, get_attention = None, edge_weight
        relation, src, dst = layer_inputs(self, graph, without_lone_head(nfeats))
        efeats = squeeze_lone_head(efeats)
        check_rows(self, relation, src, "u", size_taken(self.fc_ni))
        check_rows(self, relation, dst, "v", size_taken(self.fc_nj))
        check_rows(self, relation, efeats, "e", size_taken(self.fc_fij))
        edges, heads = Messages(self, relation), self._num_heads
        left, right = apply_linear(self.fc_ni, src), apply_linear(self.fc_nj, dst, self.bias)
        f = apply_linear(self.fc_fij, efeats, edges.combine(left, "u", "add", right, "v"))
        f = nn.functional.leaky_relu(f)
        (scores,) = head_scores(f, self.attn)
        f = unflattened(f, -1, (heads, self._out_edge_feats))
        a = edge_softmax(relation, widened(scores))
        if edge_weight is not None:
            check_rows(self, relation, edge_weight, "e")
            a = edges.combine(a, "e", "mul", widened(edge_weight), "e")
        z = unflattened(apply_linear(self.fc_node_src, src), -1, (heads, self._out_node_feats))
        out = self._checked(relation, edges.wide_sum(z, "u", a).to(z.dtype))
        return (out, f, a.to(z.dtype)) if get_attention else (out, f)
