"""Beaini et al., "Directional Graph Networks", 2021."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from edgewise.errors import DGLError
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import Features, layer_inputs
from edgewise.nn.conv._statistics import DIRECTIONAL
from edgewise.nn.conv.pnaconv import PNAConv, PNAConvTower

DGNConvTower = PNAConvTower  # the name in DGL's pickles


class DGNConv(PNAConv):
    """`PNAConv` with aggregators that follow the Laplacian's eigenvectors.

    With p column K of `eig_vec`, counted from 1, m the messages, and
    `w[e] = (p[u] - p[v]) / (sum over u -> v of |p[u] - p[v]|)`, they are:

        "dirK-av": sum over u -> v of |w[e]| * m[e]
        "dirK-dx": |sum over u -> v of w[e] * (m[e] - h[v])|

    >>> conv = DGNConv(10, 4, ["mean", "dir1-av", "dir2-dx"], ["identity"], delta=2.5)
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
        self.use_eig_vec = _fields(aggregators) > 0

    def forward(
        self,
        graph: Any,
        node_feat: Features,
        edge_feat: Tensor | None = None,
        eig_vec: Features | None = None,
    ) -> Tensor:
        """Maps (sources, in_size) and eigenvectors (sources, K) to (destinations, out_size)."""
        if not self.use_eig_vec:
            return self._mix(graph, node_feat, edge_feat)
        needed = _fields(self.towers[0].aggregators)
        if eig_vec is None:
            raise DGLError("DGNConv: the directional aggregators need eig_vec.")
        adjacency, src, dst = layer_inputs(self, graph, eig_vec)
        if src.ndim != 2 or src.shape[1] < needed:
            raise DGLError(
                f"DGNConv: eig_vec needs {needed} columns, but has shape {tuple(src.shape)}."
            )
        slopes = Messages(self, adjacency).combine(src, "u", "sub", dst, "v")
        return self._mix(graph, node_feat, edge_feat, slopes)


def _fields(aggregators: Any) -> int:
    """How many eigenvectors these aggregators need."""
    return max(
        (int(found[1]) for found in map(DIRECTIONAL.fullmatch, aggregators) if found), default=0
    )
