"""Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks", 2017."""

import torch
from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import linear
from edgewise.errors import DGLError
from edgewise.fusion.dropouts import before_dropout
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._stock import stock
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    NeedsInEdges,
    activate,
    check_input_size,
    is_sparse,
    layer_inputs,
    transforms_first,
)
from edgewise.nn.conv.edgeweightnorm import EdgeWeightNorm
from edgewise.ops.arguments import check_choice
from edgewise.ops.fused import aggregate

__all__ = ["EdgeWeightNorm", "GraphConv"]  # DGL and its pickles have both here.

# The powers of the source's out-degree and of the destination's in-degree.
DEGREE_POWERS = {
    "both": (-0.5, -0.5),
    "left": (-1.0, 0.0),
    "right": (0.0, -1.0),
    "none": (0.0, 0.0),
}


class GraphConv(NeedsInEdges):
    r"""The graph convolution (GCN): a normalised sum over neighbours, and a linear map.

    .. math::

        h'_v = \operatorname{activation}(b + \sum_{e: u \to v} \frac{w_e}{c_e} h_u W)

    Here w are the optional edge weights. By `norm`, c is sqrt(out_degree(u) * in_degree(v)) for
    "both", in_degree(v) for "right", out_degree(u) for "left", and 1 for "none". Degrees count
    edges, whatever their weights.

    Paper: Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks",
    2017.

    Args:
        in_feats: Features of each node.
        out_feats: Features of each node in the result.
        norm: "both", "right", "left" or "none". Default: "both".
        weight: Whether to learn W. Without it, a call may pass one. Default: True.
        bias: Whether to learn a bias. Default: True.
        activation: A function of the result. By default there is none.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. They would
            get no message, so `dgl.add_self_loop` is usually the better fix. Default: False.

    >>> conv = dgl.nn.GraphConv(10, 2)
    >>> conv(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    weight: nn.Parameter | None
    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        norm: str = "both",
        weight: bool = True,
        bias: bool = True,
        activation: Activation = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__()
        check_choice(norm, tuple(DEGREE_POWERS), "norm", "GraphConv")
        self._in_feats, self._out_feats = in_feats, out_feats
        self._norm = norm
        self._allow_zero_in_degree = allow_zero_in_degree
        self.register_parameter(
            "weight", nn.Parameter(torch.empty(in_feats, out_feats)) if weight else None
        )
        self.register_parameter("bias", nn.Parameter(torch.empty(out_feats)) if bias else None)
        self.reset_parameters()
        self._activation = activation

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution for the weight, and zeros for the bias."""
        if self.weight is not None:
            nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    @stock
    def forward(
        self,
        graph: DGLGraph,
        feat: Features,
        weight: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes, ...,
                in_feats). It may be a sparse matrix.
            weight: W, as (in_feats, out_feats), for a layer that was made with `weight=False`. By
                default, the layer's own.
            edge_weight: A weight for each edge. It defaults to 1.

        Returns:
            The new features, as (destinations, ..., out_feats).
        """
        if weight is not None and self.weight is not None:
            raise DGLError(
                "GraphConv: a weight was passed, but the layer has its own. "
                "Make it with weight=False to use an external one."
            )
        weight = self.weight if weight is None else weight
        src = feat[0] if isinstance(feat, tuple) else feat
        if weight is not None and is_sparse(src):  # One-hot rows may not fit in memory if dense.
            check_input_size(self, src, weight.shape[0], most_dims=2)
            src, weight = src @ weight, None
        relation, h, _ = layer_inputs(self, graph, src)
        if weight is None:
            out = self._checked(relation, self._propagate(relation, h, edge_weight, self.bias))
        else:
            check_input_size(self, h, weight.shape[0])
            if transforms_first(relation, h, weight.shape[-1], weight.requires_grad, edge_weight):
                out = self._propagate(relation, linear(h, weight.T), edge_weight, self.bias)
                out = self._checked(relation, out)
            else:
                total = self._propagate(relation, h, edge_weight, None)
                # A traced check adds a zero to what it is given, and the weight is the smallest.
                out = linear(total, self._checked(relation, weight).T, self.bias)
        return before_dropout(activate(self._activation, out))

    def _propagate(
        self, relation: Layouts, h: Tensor, edge_weight: Tensor | None, bias: Tensor | None
    ) -> Tensor:
        src_power, dst_power = DEGREE_POWERS[self._norm]
        return aggregate(
            relation,
            h,
            "GraphConv",
            src_power=src_power,
            dst_power=dst_power,
            edge_weight=edge_weight,
            addend=bias,
        )

    def extra_repr(self) -> str:
        return f"in={self._in_feats}, out={self._out_feats}, normalization={self._norm}"
