"""Attention biases from distances: along the graph, and in space."""

import math

import torch
from torch import Tensor, nn

from edgewise.nn._stock import is_stock

# Trained models assume these: the kernels' normalisation with a short pi, and their least width.
_ROOT_TWO_PI = math.sqrt(2 * 3.14159)
_LEAST_STD = 0.01


class SpatialEncoder(nn.Module):
    r"""Graphormer's attention bias: a learnt number for each length of a shortest path.

    .. math::

        b_{ij} = z[\operatorname{length}(i, j)]

    Lengths above `max_dist` count as that. The length -1, for no path or padding, gives zeros.

    Paper: Ying et al., "Do Transformers Really Perform Bad for Graph Representation?", 2021.

    Args:
        max_dist: The largest length with a row of its own.
        num_heads: How many attention heads there are. Default: 1.

    >>> dgl.nn.SpatialEncoder(max_dist=2, num_heads=8)(torch.ones(3, 5, 5, dtype=torch.int64)).shape
    torch.Size([3, 5, 5, 8])
    """

    def __init__(self, max_dist: int, num_heads: int = 1) -> None:
        super().__init__()
        self.max_dist, self.num_heads = max_dist, num_heads
        self.embedding_table = nn.Embedding(max_dist + 2, num_heads, padding_idx=0)

    def forward(self, dist: Tensor) -> Tensor:
        """Make the bias of each pair of nodes.

        Args:
            dist: The length of the shortest path between each pair of nodes, or -1, as (graphs, N,
                N).

        Returns:
            The bias, as (graphs, N, N, num_heads).
        """
        return self.embedding_table(dist.clamp(-1, self.max_dist) + 1)


class SpatialEncoder3d(nn.Module):
    r"""An attention bias from the distances between the nodes' coordinates r.

    .. math::

        d_{ij} = \gamma \|r_i - r_j\| + \beta

        b_{ij} = W_2 \operatorname{GELU}(W_1 \psi(d_{ij}))

    The numbers γ and β are learnt from the two nodes' types. Each ψ is the density of a normal
    distribution with a learnt mean and deviation.

    Paper: Luo et al., "One Transformer Can Understand Both 2D & 3D Molecular Data", 2023.

    Args:
        num_kernels: How many normal distributions there are.
        num_heads: How many attention heads there are. Default: 1.
        max_node_type: How many node types there are. Default: 100.

    >>> dgl.nn.SpatialEncoder3d(num_kernels=4, num_heads=8)(torch.rand(3, 5, 3)).shape
    torch.Size([3, 5, 5, 8])
    """

    def __init__(self, num_kernels: int, num_heads: int = 1, max_node_type: int = 100) -> None:
        super().__init__()
        self.num_kernels, self.num_heads, self.max_node_type = num_kernels, num_heads, max_node_type
        self.means = nn.Parameter(torch.empty(num_kernels))
        self.stds = nn.Parameter(torch.empty(num_kernels))
        self.linear_layer_1 = nn.Linear(num_kernels, num_kernels)
        self.linear_layer_2 = nn.Linear(num_kernels, num_heads)
        # Row 0 is for nodes without types. Then come the types of i, and then those of j.
        self.gamma = nn.Embedding(2 * max_node_type + 3, 1, padding_idx=0)
        self.beta = nn.Embedding(2 * max_node_type + 3, 1, padding_idx=0)
        nn.init.uniform_(self.means, 0, 3)
        nn.init.uniform_(self.stds, 0, 3)
        nn.init.ones_(self.gamma.weight)
        nn.init.zeros_(self.beta.weight)

    def forward(self, coord: Tensor, node_type: Tensor | None = None) -> Tensor:
        """Make the bias of each pair of nodes.

        Args:
            coord: The coordinates of the nodes, as (graphs, N, 3).
            node_type: The type of each node, below `max_node_type`, as (graphs, N). By default all
                are alike.

        Returns:
            The bias, as (graphs, N, N, num_heads).
        """
        if node_type is None:
            rows = columns = coord.new_zeros(coord.shape[:2], dtype=torch.int64)
        else:
            rows, columns = node_type + 2, node_type + self.max_node_type + 3
        gamma, beta = (_of_pairs(table, rows, columns) for table in (self.gamma, self.beta))
        # torch.cdist subtracts squares, which cancel for points far from the origin.
        offsets = coord.unsqueeze(2) - coord.unsqueeze(1)
        distance = gamma * torch.linalg.vector_norm(offsets, dim=-1, keepdim=True) + beta
        std = self.stds.abs() + _LEAST_STD
        density = torch.exp(-0.5 * ((distance - self.means) / std).square()) / (_ROOT_TWO_PI * std)
        return self.linear_layer_2(nn.functional.gelu(self.linear_layer_1(density)))


def _of_pairs(table: nn.Module, rows: Tensor, columns: Tensor) -> Tensor:
    """`table(rows[i]) + table(columns[j])` for each pair of nodes (i, j) of a graph."""
    if is_stock(table, nn.Embedding):
        return table(rows).unsqueeze(2) + table(columns).unsqueeze(1)
    pairs = torch.broadcast_tensors(rows.unsqueeze(2), columns.unsqueeze(1))
    return table(torch.stack(pairs, 3)).sum(3)
