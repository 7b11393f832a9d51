"""Schütt et al., "SchNet: A continuous-filter convolutional neural network for modeling quantum
interactions", 2017."""

import math

from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._networks import apply_network
from edgewise.nn.conv._edge_networks import EdgeNetworks
from edgewise.nn.conv._shared import Features, layer_inputs


class ShiftedSoftplus(nn.Module):
    """`log(1 + exp(beta * x)) / beta - log(shift)`, linear where `beta * x > threshold`.

    Args:
        beta: The sharpness of the bend.
        shift: The logarithm of this is subtracted.
        threshold: Where the function becomes linear.

    >>> ShiftedSoftplus()(torch.zeros(1))
    tensor([0.])
    """

    def __init__(self, beta: float = 1, shift: float = 2, threshold: float = 20) -> None:
        super().__init__()
        self.shift = shift
        self.softplus = nn.Softplus(beta, threshold)

    def forward(self, inputs: Tensor) -> Tensor:
        """The function of each number of `inputs`."""
        return self.softplus(inputs) - math.log(self.shift)


class CFConv(nn.Module):
    r"""SchNet's continuous-filter convolution, with edge features f.

    .. math::

        h'_v = \text{project\_out}(\sum_{e: u \to v} \text{project\_node}(h_u) \odot
        \text{project\_edge}(f_e))

    Paper: Schütt et al., "SchNet: A continuous-filter convolutional neural network for modeling
    quantum interactions", 2017.

    Args:
        node_in_feats: Features of each node.
        edge_in_feats: Features of each edge.
        hidden_feats: The size of the filters.
        out_feats: Features of each node in the result.

    >>> conv = dgl.nn.CFConv(10, 5, hidden_feats=8, out_feats=2)
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.ones(2, 5)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self, node_in_feats: int, edge_in_feats: int, hidden_feats: int, out_feats: int
    ) -> None:
        super().__init__()
        self.project_edge = nn.Sequential(
            *_dense(edge_in_feats, hidden_feats), *_dense(hidden_feats, hidden_feats)
        )
        self.project_node = nn.Linear(node_in_feats, hidden_feats)
        self.project_out = nn.Sequential(*_dense(hidden_feats, out_feats))

    def forward(self, g: DGLGraph, node_feats: Features, edge_feats: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            g: A graph or block with one relation.
            node_feats: The sources' features, or a pair with the destinations'. Each is (nodes,
                node_in_feats).
            edge_feats: The features of the edges, as (edges, edge_in_feats).

        Returns:
            The new features, as (destinations, out_feats).
        """
        relation, src, _ = layer_inputs(self, g, node_feats)
        edges, values = EdgeNetworks(self, relation), apply_network(self.project_node, src)
        total = edges.filtered_sum(values, self.project_edge, edge_feats)
        return apply_network(self.project_out, total)


def _dense(in_size: int, out_size: int) -> tuple[nn.Module, nn.Module]:
    return nn.Linear(in_size, out_size), ShiftedSoftplus()
