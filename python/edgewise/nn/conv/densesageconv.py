"""`SAGEConv` with the aggregator "gcn", on a dense adjacency matrix."""

from torch import Tensor, nn

from edgewise.nn._dropout import dropped
from edgewise.nn.conv._dense import dense_adjacency, wide_product
from edgewise.nn.conv._shared import Activation, Features, activate, size_taken


class DenseSAGEConv(nn.Module):
    r"""`SAGEConv` with the aggregator "gcn", on a dense adjacency matrix A.

    .. math::

        h'_v = \operatorname{norm}(\operatorname{activation}(\operatorname{fc}(\frac{h_v
        + \sum_u A_{vu} h_u}{1 + \sum_u A_{vu}})))

    Paper: Hamilton, Ying and Leskovec, "Inductive Representation Learning on Large Graphs", 2017.

    Args:
        in_feats: Features of each node.
        out_feats: Features of each node in the result.
        feat_drop: The probability of dropping each number of the input. Default: 0.0.
        bias: Whether to learn a bias. Default: True.
        norm: A function of the result, after the activation. By default there is none.
        activation: A function of the result. By default there is none.

    >>> dgl.nn.DenseSAGEConv(10, 2)(torch.eye(3), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        feat_drop: float = 0.0,
        bias: bool = True,
        norm: Activation = None,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        self._in_feats, self._out_feats = in_feats, out_feats
        self._norm = norm
        self.feat_drop = nn.Dropout(feat_drop)
        self.activation = activation
        self.fc = nn.Linear(in_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution, with the gain of ReLU, for the weight."""
        nn.init.xavier_uniform_(self.fc.weight, nn.init.calculate_gain("relu"))

    def forward(self, adj: Tensor, feat: Features) -> Tensor:
        """Apply the layer.

        Args:
            adj: The weight of each edge u -> v at [v, u], as (destinations, sources).
            feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                in_feats).

        Returns:
            The new features, as (destinations, out_feats).
        """
        if isinstance(feat, tuple):
            src, dst = (dropped(self.feat_drop, each) for each in feat)
        else:
            src = dst = dropped(self.feat_drop, feat)
        adj = dense_adjacency(self, adj, src, dst, size_taken(self.fc))
        mean = (wide_product(adj, src) + dst) / (adj.sum(-1, keepdim=True) + 1)
        out = activate(self.activation, self.fc(mean.to(src.dtype)))
        return out if self._norm is None else self._norm(out)
