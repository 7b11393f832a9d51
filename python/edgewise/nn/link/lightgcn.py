"""He et al., "LightGCN: Simplifying and Powering Graph Convolution Network for Recommendation",
2020."""

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.conv._diffusion import Diffusion
from edgewise.ops.arguments import relation_of
from edgewise.structure.ids import as_count


class LightGCN(nn.Module):
    r"""A learnt vector x for each node, smoothed over the graph in K steps.

    .. math::

        h = \frac{1}{K + 1} \sum_{k=0}^K S^k x

    S is the adjacency matrix as `GraphConv` normalises it, or the weights as `EdgeWeightNorm` does.
    A link's score is the dot product of its ends' rows of h. Train it with `BPRLoss`.

    Paper: He et al., "LightGCN: Simplifying and Powering Graph Convolution Network for
    Recommendation", 2020.

    Args:
        num_nodes: How many nodes there are: users and items together.
        embedding_dim: The length of each node's vector.
        num_layers: How many steps to take along the edges. With 0 it is matrix factorisation.

    >>> g = dgl.to_bidirected(dgl.graph(([0, 0, 1], [2, 3, 3])))  # users 0 and 1, items 2 and 3
    >>> h = dgl.nn.LightGCN(num_nodes=4, embedding_dim=8, num_layers=2)(g)
    >>> (h[:2] @ h[2:].T).shape
    torch.Size([2, 2])
    """

    def __init__(self, num_nodes: int, embedding_dim: int, num_layers: int) -> None:
        super().__init__()
        self.num_layers = as_count(num_layers, "num_layers", "LightGCN")
        self.num_nodes = num_nodes
        self.embedding = nn.Embedding(num_nodes, embedding_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution."""
        nn.init.xavier_uniform_(self.embedding.weight)

    def forward(self, graph: DGLGraph, edge_weight: Tensor | None = None) -> Tensor:
        """Every node's smoothed vector.

        Args:
            graph: A homogeneous graph of the training edges, each in both directions.
            edge_weight: A weight for each edge. It defaults to 1.

        Returns:
            (num_nodes, embedding_dim).
        """
        count, made = relation_of(graph, "LightGCN").num_dst, self.num_nodes
        if count != made and len(graph.ntypes) == 1:
            raise DGLError(f"LightGCN: it was made for {made} nodes, but the graph has {count}.")
        h = total = self.embedding(torch.arange(made, device=graph.device))
        step = Diffusion(self, graph, h, None, edge_weight, source_degree="u")
        for _ in range(self.num_layers):
            h = step(h)
            total = total + h
        return total / (self.num_layers + 1)
