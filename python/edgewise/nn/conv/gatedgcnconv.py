"""Bresson and Laurent, "Residual Gated Graph ConvNets", 2017, with the edge features of Dwivedi et
al., "Benchmarking Graph Neural Networks", 2020."""

from torch import Tensor, nn

from edgewise._kernels.linear import apply_linear
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._dropout import dropped
from edgewise.nn._precision import widened
from edgewise.nn.conv._edge_networks import EdgeNetworks
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    activate,
    check_rows,
    layer_inputs,
    size_taken,
)


class GatedGCNConv(nn.Module):
    r"""Updates node features h and edge features f, which gate the messages.

    .. math::

        y_e = D h_u + E h_v + C f_e

        n_v = \frac{\sum_{e: u \to v} \sigma(y_e) \odot B h_u} {10^{-6}
        + \sum_{e: u \to v} \sigma(y_e)}

        h'_v = \operatorname{dropout}(h_v + \operatorname{activation}(\operatorname{bn}(A h_v
        + n_v)))

        f'_e = \operatorname{dropout}(f_e + \operatorname{activation}(\operatorname{bn}(y_e)))

    A to E are linear maps, σ is the sigmoid, and `bn` is a batch norm.

    Paper: Bresson and Laurent, "Residual Gated Graph ConvNets", 2017, with the edge features of
    Dwivedi et al., "Benchmarking Graph Neural Networks", 2020.

    Args:
        input_feats: Features of each node.
        edge_feats: Features of each edge.
        output_feats: Features of each node and edge in the result.
        dropout: The probability of dropping each number of the result. Default: 0.
        batch_norm: Whether to apply batch normalisation. Default: True.
        residual: Whether to add h and f, where all three sizes are equal. Default: True.
        activation: A function of the result. Default: `torch.relu`.

    >>> conv = dgl.nn.GatedGCNConv(10, edge_feats=5, output_feats=4)
    >>> h, f = conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.ones(2, 5))
    >>> h.shape, f.shape
    (torch.Size([3, 4]), torch.Size([2, 4]))
    """

    def __init__(
        self,
        input_feats: int,
        edge_feats: int,
        output_feats: int,
        dropout: float = 0,
        batch_norm: bool = True,
        residual: bool = True,
        activation: Activation = nn.functional.relu,
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.batch_norm = batch_norm
        self.residual = residual and input_feats == edge_feats == output_feats
        self.A, self.B, self.D, self.E = (nn.Linear(input_feats, output_feats) for _ in range(4))
        self.C = nn.Linear(edge_feats, output_feats)
        self.bn_node, self.bn_edge = nn.BatchNorm1d(output_feats), nn.BatchNorm1d(output_feats)
        self.activation = activation

    def forward(self, graph: DGLGraph, feat: Features, edge_feat: Tensor) -> tuple[Tensor, Tensor]:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                input_feats).
            edge_feat: The features of the edges, as (edges, edge_feats).

        Returns:
            h' as (destinations, output_feats), and f' as (edges, output_feats).
        """
        relation, src, dst = layer_inputs(self, graph, feat)
        for x, target, module in ((src, "u", self.B), (dst, "v", self.A), (edge_feat, "e", self.C)):
            check_rows(self, relation, x, target, size_taken(module))
        edges = EdgeNetworks(self, relation)
        ends = apply_linear(self.D, src), apply_linear(self.E, dst)
        y = edges.sum_of_ends(*ends, self.C, edge_feat)
        gate = widened(y.sigmoid())
        total = edges.wide_sum(apply_linear(self.B, src), "u", gate)
        mean = total / (edges.reduce("sum", gate, "e") + 1e-6)
        h = apply_linear(self.A, dst) + mean.to(y.dtype)
        return self._finish(h, self.bn_node, dst), self._finish(y, self.bn_edge, edge_feat)

    def _finish(self, x: Tensor, norm: nn.Module, before: Tensor) -> Tensor:
        if self.batch_norm:
            x = norm(x)
        x = activate(self.activation, x)
        return dropped(self.dropout, before + x if self.residual else x)
