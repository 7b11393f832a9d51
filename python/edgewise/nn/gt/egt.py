"""Hussain et al., "Global Self-Attention as a Replacement for Graph Convolution", 2022."""

import torch
from torch import Tensor, nn

from edgewise.nn._dropout import dropped
from edgewise.nn._shapes import unflattened
from edgewise.nn.gt._shared import head_size, masked_softmax

_SCORE_LIMIT = 5


class EGTLayer(nn.Module):
    r"""The edge-augmented graph transformer.

    .. math::

        H = \operatorname{clip}(Q K^T, -5, 5) + E

        h'_i = \log(1 + \sum_j \sigma(G_{ij})) (\operatorname{softmax}(H_i) \odot \sigma(G_i)) V

    This holds for each head, with E and G linear in the pair features, and σ the sigmoid. H updates
    the pair features. Both kinds then get a residual two-layer network. The first
    `num_virtual_nodes` nodes of each graph are not scaled by the logarithm.

    Paper: Hussain et al., "Global Self-Attention as a Replacement for Graph Convolution", 2022.

    Args:
        feat_size: Features of each node. `num_heads` must divide it.
        edge_feat_size: Features of each pair of nodes.
        num_heads: How many attention heads there are.
        num_virtual_nodes: How many of each graph's first nodes are virtual.
        dropout: The probability of dropout after the attention and in the networks. Default: 0.
        attn_dropout: The probability of dropping each attention weight. Default: 0.
        activation: The module between each network's two maps. It defaults to ELU.
        edge_update: Whether to update and return the pair features too. Default: True.

    >>> nfeat, efeat = dgl.nn.EGTLayer(8, 4, 2, 1)(torch.ones(3, 5, 8), torch.ones(3, 5, 5, 4))
    >>> nfeat.shape, efeat.shape
    (torch.Size([3, 5, 8]), torch.Size([3, 5, 5, 4]))
    """

    def __init__(
        self,
        feat_size: int,
        edge_feat_size: int,
        num_heads: int,
        num_virtual_nodes: int,
        dropout: float = 0,
        attn_dropout: float = 0,
        activation: nn.Module | None = None,
        edge_update: bool = True,
    ) -> None:
        super().__init__()
        activation = nn.ELU() if activation is None else activation
        self.num_heads, self.num_virtual_nodes = num_heads, num_virtual_nodes
        self.edge_update = edge_update
        self.dot_dim = head_size(self, feat_size, num_heads)
        self.mha_ln_h = nn.LayerNorm(feat_size)
        self.mha_ln_e = nn.LayerNorm(edge_feat_size)
        self.edge_input = nn.Linear(edge_feat_size, num_heads)
        self.qkv_proj = nn.Linear(feat_size, 3 * feat_size)
        self.gate = nn.Linear(edge_feat_size, num_heads)
        self.attn_dropout = nn.Dropout(attn_dropout)
        self.node_output = nn.Linear(feat_size, feat_size)
        self.mha_dropout_h = nn.Dropout(dropout)
        self.node_ffn = _feed_forward(feat_size, activation, dropout)
        if edge_update:
            self.edge_output = nn.Linear(num_heads, edge_feat_size)
            self.mha_dropout_e = nn.Dropout(dropout)
            self.edge_ffn = _feed_forward(edge_feat_size, activation, dropout)

    def forward(
        self, nfeat: Tensor, efeat: Tensor, mask: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Apply the layer.

        Args:
            nfeat: The features of the nodes, as (graphs, N, feat_size).
            efeat: The features of each pair of nodes, as (graphs, N, N, edge_feat_size).
            mask: 0 where a node may look and -inf elsewhere, as (graphs, N, N). A node that may
                look nowhere reads zeros. By default every node may look at all.

        Returns:
            The new `nfeat`. With `edge_update`, a pair of that and the new `efeat`.
        """
        qkv = self.qkv_proj(self.mha_ln_h(nfeat))
        query, key, value = unflattened(qkv, 2, (3, self.dot_dim, self.num_heads)).unbind(2)
        pairs = self.mha_ln_e(efeat)
        scores = torch.einsum("bidh,bjdh->bijh", query, key).clamp(-_SCORE_LIMIT, _SCORE_LIMIT)
        scores = scores + self.edge_input(pairs)
        logits, gates = scores, self.gate(pairs)
        if mask is not None:
            logits, gates = logits + mask.unsqueeze(3), gates + mask.unsqueeze(3)
        gates = gates.sigmoid()
        weights = logits.softmax(2) if mask is None else masked_softmax(logits, 2)
        weights = dropped(self.attn_dropout, weights * gates)
        scale = gates.sum(2, keepdim=True).log1p().clone()
        scale[:, : self.num_virtual_nodes] = 1
        read = torch.einsum("bijh,bjdh->bidh", weights, value) * scale

        nfeat = nfeat + dropped(self.mha_dropout_h, self.node_output(read.flatten(2)))
        nfeat = nfeat + self.node_ffn(nfeat)
        if not self.edge_update:
            return nfeat
        efeat = efeat + dropped(self.mha_dropout_e, self.edge_output(scores))
        return nfeat, efeat + self.edge_ffn(efeat)


def _feed_forward(size: int, activation: nn.Module, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(size),
        nn.Linear(size, size),
        activation,
        nn.Linear(size, size),
        nn.Dropout(dropout),
    )
