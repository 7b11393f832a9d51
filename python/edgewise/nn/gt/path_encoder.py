"""The edge encoding of Graphormer (Ying et al., 2021)."""

import torch
from torch import Tensor, nn


class PathEncoder(nn.Module):
    r"""Graphormer's attention bias from the features x of the edges along each shortest path.

    .. math::

        b_{ij} = \operatorname{mean}_n w_n \cdot x_{e_n}

    Each head has its own w, and only the first `max_len` edges count.

    Paper: Ying et al., "Do Transformers Really Perform Bad for Graph Representation?", 2021.

    Args:
        max_len: How many edges of a path count.
        feat_dim: Features of each edge.
        num_heads: How many attention heads there are. Default: 1.

    >>> dist = torch.ones(3, 5, 5, dtype=torch.int64)
    >>> layer = dgl.nn.PathEncoder(max_len=2, feat_dim=4, num_heads=8)
    >>> layer(dist, torch.ones(3, 5, 5, 2, 4)).shape
    torch.Size([3, 5, 5, 8])
    """

    def __init__(self, max_len: int, feat_dim: int, num_heads: int = 1) -> None:
        super().__init__()
        self.max_len, self.feat_dim, self.num_heads = max_len, feat_dim, num_heads
        self.embedding_table = nn.Embedding(max_len * num_heads, feat_dim)

    def forward(self, dist: Tensor, path_data: Tensor) -> Tensor:
        """Make the bias of each pair of nodes.

        Args:
            dist: The length of the shortest path between each pair of nodes, or -1, as (graphs, N,
                N).
            path_data: The features of the edges along each path, as (graphs, N, N, max_len,
                feat_dim). They are zero beyond its end.

        Returns:
            The bias, as (graphs, N, N, num_heads).
        """
        rows = torch.arange(self.max_len * self.num_heads, device=path_data.device)
        weight = self.embedding_table(rows).unflatten(0, (self.max_len, self.num_heads))
        total = torch.einsum("bijnd,nhd->bijh", path_data, weight)
        return total / dist.clamp(1, self.max_len).unsqueeze(-1)
