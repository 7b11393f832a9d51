"""Ying et al., "Do Transformers Really Perform Bad for Graph Representation?", 2021."""

from torch import Tensor, nn

from edgewise.nn._dropout import dropped
from edgewise.nn.gt.biased_mha import BiasedMHA


class GraphormerLayer(nn.Module):
    r"""A transformer layer around `BiasedMHA`.

    .. math::

        h' = \operatorname{LayerNorm}(h + f(h)) \quad \text{or} \quad h' = h + f(
        \operatorname{LayerNorm}(h))

    This holds first with f as the attention, and then as a two-layer network. The second form is
    that of `norm_first`.

    Paper: Ying et al., "Do Transformers Really Perform Bad for Graph Representation?", 2021.

    Args:
        feat_size: Features of each node. `num_heads` must divide it.
        hidden_size: The width of the hidden layers.
        num_heads: How many attention heads there are.
        attn_bias_type: Whether to "add" the bias to the scores, or to "mul" them by it. Default:
            "add".
        norm_first: Whether each layer norm comes before its block, rather than after it. Default:
            False.
        dropout: The probability of dropout after the attention and in the networks. Default: 0.1.
        attn_dropout: The probability of dropping each attention weight. Default: 0.1.
        activation: The module between the network's two maps. It defaults to ReLU.

    >>> layer = dgl.nn.GraphormerLayer(8, 16, num_heads=2)
    >>> layer(torch.ones(3, 5, 8), torch.zeros(3, 5, 5, 2)).shape
    torch.Size([3, 5, 8])
    """

    def __init__(
        self,
        feat_size: int,
        hidden_size: int,
        num_heads: int,
        attn_bias_type: str = "add",
        norm_first: bool = False,
        dropout: float = 0.1,
        attn_dropout: float = 0.1,
        activation: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.norm_first = norm_first
        self.attn = BiasedMHA(
            feat_size, num_heads, attn_bias_type=attn_bias_type, attn_drop=attn_dropout
        )
        self.ffn = nn.Sequential(
            nn.Linear(feat_size, hidden_size),
            nn.ReLU() if activation is None else activation,
            nn.Dropout(dropout),
            nn.Linear(hidden_size, feat_size),
            nn.Dropout(dropout),
        )
        self.dropout = nn.Dropout(dropout)
        self.attn_layer_norm = nn.LayerNorm(feat_size)
        self.ffn_layer_norm = nn.LayerNorm(feat_size)

    def forward(
        self, nfeat: Tensor, attn_bias: Tensor | None = None, attn_mask: Tensor | None = None
    ) -> Tensor:
        """Apply the layer.

        Args:
            nfeat: The features of the nodes, as (graphs, N, feat_size).
            attn_bias: The bias of the scores, as (graphs, N, N, num_heads). By default there is
                none.
            attn_mask: True where a node may not look, as (graphs, N, N) or in the bias's shape. A
                node that may look nowhere reads zeros. By default every node may look at all.

        Returns:
            The new features, as (graphs, N, feat_size).
        """
        if self.norm_first:
            read = self.attn(self.attn_layer_norm(nfeat), attn_bias, attn_mask)
            h = nfeat + dropped(self.dropout, read)
            return h + self.ffn(self.ffn_layer_norm(h))
        read = self.attn(nfeat, attn_bias, attn_mask)
        h = self.attn_layer_norm(nfeat + dropped(self.dropout, read))
        return self.ffn_layer_norm(h + self.ffn(h))
