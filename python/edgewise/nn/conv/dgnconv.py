"""Beaini et al., "Directional Graph Networks", 2021."""

from collections.abc import Sequence

from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.conv._aggregators import AGGREGATORS, SCALERS, is_directional
from edgewise.nn.conv._shared import Features, layer_inputs
from edgewise.nn.conv._user_functions import with_features
from edgewise.nn.conv.pnaconv import PNAConv, PNAConvTower

__all__ = ["AGGREGATORS", "SCALERS", "DGNConv", "DGNConvTower"]

DGNConvTower = PNAConvTower  # One tower serves both layers.


class DGNConv(PNAConv):
    r"""`PNAConv` with aggregators that follow the Laplacian's eigenvectors.

    .. math::

        w_e = (p_u - p_v) / \sum_{e: u \to v} |p_u - p_v|

        \text{dirK-av} = \sum_{e: u \to v} |w_e| m_e

        \text{dirK-dx} = |\sum_{e: u \to v} w_e (m_e - h_v)|

    Here p is column K of `eig_vec`, counted from 1, and m are the messages.

    Paper: Beaini et al., "Directional Graph Networks", 2021.

    Args:
        in_size: Features of each node.
        out_size: Features of each node in the result.
        aggregators: Those of `PNAConv`, "dirK-av" and "dirK-dx".
        scalers: Any of "identity", "amplification" by `log(degree + 1) / delta`, and "attenuation"
            by its inverse.
        delta: The mean of `log(degree + 1)` over the training graphs.
        dropout: The probability of dropping each number of the result. Default: 0.0.
        num_towers: How many towers there are. It must divide both sizes. Default: 1.
        edge_feat_size: Features of each edge, or 0 for a layer that takes none. Default: 0.
        residual: Whether to add h, where the sizes are equal. Default: True.

    >>> conv = dgl.nn.DGNConv(10, 4, ["mean", "dir1-av", "dir2-dx"], ["identity"], delta=2.5)
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.rand(3, 10), eig_vec=torch.rand(3, 2)).shape
    torch.Size([3, 4])
    """

    _directional = True

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        num_towers: int = 1,
        edge_feat_size: int = 0,
        residual: bool = True,
    ) -> None:
        options = (aggregators, scalers, delta, dropout)
        super().__init__(in_size, out_size, *options, num_towers, edge_feat_size, residual)
        # Drawn again, so that a seed gives the weights that it gives in DGL.
        self.towers = self._towers(num_towers, *options)
        self.use_eig_vec = any(map(is_directional, aggregators))

    def forward(
        self,
        graph: DGLGraph,
        node_feat: Features,
        edge_feat: Tensor | None = None,
        eig_vec: Features | None = None,
    ) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            node_feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                in_size).
            edge_feat: (edges, edge_feat_size), if that size is not 0. By default there are none.
            eig_vec: The eigenvectors, as (sources, K). Only directional aggregators need them, so
                by default there are none.

        Returns:
            The new features, as (destinations, out_size).
        """
        if not self.use_eig_vec:
            return super().forward(graph, node_feat, edge_feat)
        if eig_vec is None:
            raise DGLError("DGNConv: the directional aggregators need eig_vec.")
        _, src, dst = layer_inputs(self, graph, eig_vec)
        local = with_features(graph, {"eig": src}, {"eig": dst}, {})
        return super().forward(local, node_feat, edge_feat)
