"""Wu et al., "Simplifying Graph Convolutional Networks", 2019."""

from torch import Tensor, nn

from edgewise._kernels.linear import apply_linear, linear
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._stock import is_stock_linear
from edgewise.nn.conv._diffusion import Diffusion
from edgewise.nn.conv._shared import Activation, NeedsInEdges, size_taken


class SGConv(NeedsInEdges):
    r"""The simplified graph convolution: k steps along the edges, and then one linear map.

    .. math::

        h' = \operatorname{fc}(\operatorname{norm}(S^k h))

    S is the adjacency matrix over the root of both ends' in-degrees, or the weights as
    `EdgeWeightNorm` leaves them. With `cached`, the first call's input to `fc` serves for all later
    calls, whatever they pass.

    Paper: Wu et al., "Simplifying Graph Convolutional Networks", 2019.

    Args:
        in_feats: Features of each node.
        out_feats: Features of each node in the result.
        k: How many steps to take along the edges. Default: 1.
        cached: Whether to keep the first call's propagation, for one fixed graph and input.
            Default: False.
        bias: Whether to learn a bias. Default: True.
        norm: A function of the propagated features, before `fc`. By default there is none.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. Default:
            False.

    >>> dgl.nn.SGConv(10, 2, k=2)(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int = 1,
        cached: bool = False,
        bias: bool = True,
        norm: Activation = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__()
        self.fc = nn.Linear(in_feats, out_feats, bias=bias)
        self._cached, self._k = cached, k
        self._cached_h: Tensor | None = None
        self.norm = norm
        self._allow_zero_in_degree = allow_zero_in_degree
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution for the weight, and zeros for the bias."""
        nn.init.xavier_uniform_(self.fc.weight)
        if self.fc.bias is not None:
            nn.init.zeros_(self.fc.bias)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Apply the layer.

        Args:
            graph: A homogeneous graph.
            feat: The features of the nodes, as (nodes, ..., in_feats).
            edge_weight: A weight for each edge. It defaults to 1.

        Returns:
            The new features, as (nodes, ..., out_feats).
        """
        if self._cached_h is not None:
            return apply_linear(self.fc, self._cached_h)
        size = size_taken(self.fc) if self.norm is None else None
        step = Diffusion(self, graph, feat, size, edge_weight)
        commutes = not self._cached and self.norm is None and is_stock_linear(self.fc)
        # Mapping first adds a backward pass through the graph, so it must halve the width.
        first = commutes and 2 * self.fc.out_features <= self.fc.in_features
        h = linear(feat, self.fc.weight) if first else feat
        for _ in range(self._k):
            h = step(h)
        h = self._checked(step.relation, h)
        if first:
            return h if self.fc.bias is None else h + self.fc.bias
        if self.norm is not None:
            h = self.norm(h)
        if self._cached:
            self._cached_h = h
        return apply_linear(self.fc, h)
