"""The attention of Ying et al., "Do Transformers Really Perform Bad for Graph Representation?"."""

import torch
from torch import Tensor, nn

from edgewise.nn._dropout import dropped
from edgewise.nn._shapes import unflattened
from edgewise.nn.gt._shared import head_size, masked_softmax
from edgewise.ops.arguments import check_choice


class BiasedMHA(nn.Module):
    r"""Dense self-attention with a bias b, which is added to the scores or multiplies them.

    .. math::

        \operatorname{softmax}(Q K^T / \sqrt{d} \circ b) V

    Paper: Ying et al., "Do Transformers Really Perform Bad for Graph Representation?", 2021.

    Args:
        feat_size: Features of each node. `num_heads` must divide it.
        num_heads: How many attention heads there are.
        bias: Whether to learn a bias. Default: True.
        attn_bias_type: Whether to "add" the bias to the scores, or to "mul" them by it. Default:
            "add".
        attn_drop: The probability of dropping each attention weight. Default: 0.1.

    >>> dgl.nn.BiasedMHA(8, num_heads=2)(torch.ones(3, 5, 8), torch.zeros(3, 5, 5, 2)).shape
    torch.Size([3, 5, 8])
    """

    def __init__(
        self,
        feat_size: int,
        num_heads: int,
        bias: bool = True,
        attn_bias_type: str = "add",
        attn_drop: float = 0.1,
    ) -> None:
        super().__init__()
        check_choice(attn_bias_type, ("add", "mul"), "attn_bias_type", "BiasedMHA")
        self.feat_size, self.num_heads = feat_size, num_heads
        self.head_dim = head_size(self, feat_size, num_heads)
        self.scaling = self.head_dim**-0.5
        self.attn_bias_type = attn_bias_type
        self.q_proj = nn.Linear(feat_size, feat_size, bias=bias)
        self.k_proj = nn.Linear(feat_size, feat_size, bias=bias)
        self.v_proj = nn.Linear(feat_size, feat_size, bias=bias)
        self.out_proj = nn.Linear(feat_size, feat_size, bias=bias)
        self.dropout = nn.Dropout(attn_drop)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution, with half the variance for Q, K and V."""
        for projection in (self.q_proj, self.k_proj, self.v_proj):
            nn.init.xavier_uniform_(projection.weight, gain=2**-0.5)
        nn.init.xavier_uniform_(self.out_proj.weight)
        if self.out_proj.bias is not None:
            nn.init.zeros_(self.out_proj.bias)

    def forward(
        self, ndata: Tensor, attn_bias: Tensor | None = None, attn_mask: Tensor | None = None
    ) -> Tensor:
        """Apply the layer.

        Args:
            ndata: The features of the nodes, as (graphs, N, feat_size).
            attn_bias: The bias of the scores, as (graphs, N, N, num_heads). By default there is
                none.
            attn_mask: True where a node may not look, as (graphs, N, N) or in the bias's shape. A
                node that may look nowhere reads zeros. By default every node may look at all.

        Returns:
            The new features, as (graphs, N, feat_size).
        """
        query, key, value = (
            unflattened(projection(ndata), 2, (self.num_heads, self.head_dim)).transpose(1, 2)
            for projection in (self.q_proj, self.k_proj, self.v_proj)
        )
        scores = (query * self.scaling) @ key.transpose(-2, -1)
        if attn_bias is not None:
            combine = torch.add if self.attn_bias_type == "add" else torch.mul
            bias = attn_bias.expand(*ndata.shape[:2], ndata.shape[1], self.num_heads)
            scores = combine(scores, bias.movedim(3, 1))
        if attn_mask is not None:
            closed = attn_mask.movedim(3, 1) if attn_mask.ndim == 4 else attn_mask.unsqueeze(1)
            scores = scores.masked_fill(closed.bool(), -torch.inf)
        all_open = attn_bias is None and attn_mask is None
        weights = (scores.softmax(-1) if all_open else masked_softmax(scores, -1)).to(value.dtype)
        # As in DGL, dropout sees the graphs and the heads in one dimension.
        read = dropped(self.dropout, weights.flatten(0, 1)).reshape(weights.shape) @ value
        return self.out_proj(read.transpose(1, 2).flatten(2))
