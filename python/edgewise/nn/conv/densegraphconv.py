"""`GraphConv` on a dense adjacency matrix."""

import torch
from torch import Tensor, nn

from edgewise.nn.conv._dense import dense_adjacency, wide_product
from edgewise.nn.conv._shared import Activation, activate, optional_bias
from edgewise.nn.conv.graphconv import DEGREE_POWERS
from edgewise.ops.arguments import check_choice


class DenseGraphConv(nn.Module):
    r"""`GraphConv` on a dense adjacency matrix A.

    .. math::

        h'_v = \operatorname{activation}(b + \sum_u \frac{A_{vu}}{c_{vu}} h_u W)

    `norm` chooses c as in `GraphConv`, from sums of A that count as at least 1.

    Paper: Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks",
    2017.

    Args:
        in_feats: Features of each node.
        out_feats: Features of each node in the result.
        norm: "both", "right", "left" or "none". Default: "both".
        bias: Whether to learn a bias. Default: True.
        activation: A function of the result. By default there is none.

    >>> dgl.nn.DenseGraphConv(10, 2)(torch.eye(3), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        norm: str = "both",
        bias: bool = True,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        check_choice(norm, tuple(DEGREE_POWERS), "norm", "DenseGraphConv")
        self._in_feats, self._out_feats, self._norm = in_feats, out_feats, norm
        self.weight = nn.Parameter(torch.empty(in_feats, out_feats))
        self.bias = optional_bias(out_feats, bias)
        self.reset_parameters()
        self._activation = activation

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution for the weight, and zeros for the bias."""
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, adj: Tensor, feat: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            adj: The weight of each edge u -> v at [v, u], as (destinations, sources).
            feat: The features of the sources, as (sources, in_feats).

        Returns:
            The new features, as (destinations, out_feats).
        """
        adj = dense_adjacency(self, adj, feat, None, self._in_feats)
        src_power, dst_power = DEGREE_POWERS[self._norm]
        narrows = self._in_feats > self._out_feats
        h = feat @ self.weight if narrows else feat
        total = wide_product(adj, h * adj.sum(-2).clamp(min=1).pow(src_power).unsqueeze(-1))
        out = (total * adj.sum(-1, keepdim=True).clamp(min=1).pow(dst_power)).to(h.dtype)
        out = out if narrows else out @ self.weight
        out = out if self.bias is None else out + self.bias
        return activate(self._activation, out)
