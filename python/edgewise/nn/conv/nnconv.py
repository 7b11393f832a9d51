"""Gilmer et al., "Neural Message Passing for Quantum Chemistry", 2017."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.conv._edge_matrices import reduce_products
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    Features,
    Size,
    check_input_size,
    check_rows,
    layer_inputs,
    optional_bias,
    reset_for_relu,
    residual_map,
)
from edgewise.ops.arguments import check_choice
from edgewise.utils import expand_as_pair

# On smaller matrices, torch's bmm is a scalar loop on the CPU.
_LEAST_FOR_BMM = 400


class NNConv(nn.Module):
    r"""A convolution in which `edge_func` makes a matrix M from each edge's features.

    .. math::

        h'_v = b + \operatorname{residual}(h_v)
        + \sum_i \operatorname{aggregate}_{e: u \to v} h_u[i] M_e[i]

    For the aggregators "sum" and "mean" that is the sum or mean of `h[u] @ M[e]`. "max" is taken
    for each input feature i on its own.

    Paper: Gilmer et al., "Neural Message Passing for Quantum Chemistry", 2017.

    Args:
        in_feats: Features of each node, or a pair for the sources and the destinations.
        out_feats: Features of each node in the result.
        edge_func: Maps each edge's features to `in_feats * out_feats` numbers.
        aggregator_type: "sum", "mean" or "max". Default: "mean".
        residual: Whether to add h[v], through a linear map if the sizes differ. Default: False.
        bias: Whether to learn a bias. Default: True.

    >>> conv = dgl.nn.NNConv(10, 2, edge_func=torch.nn.Linear(5, 10 * 2))
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.ones(2, 5)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_feats: Size,
        out_feats: int,
        edge_func: Callable[[Tensor], Tensor],
        aggregator_type: str = "mean",
        residual: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_choice(aggregator_type, ("sum", "mean", "max"), "aggregator_type", "NNConv")
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats = out_feats
        self.edge_func = edge_func
        self._aggre_type, self.reducer = aggregator_type, getattr(fn, aggregator_type)
        self.res_fc = residual_map(self._in_dst_feats, out_feats, False) if residual else None
        self.bias = optional_bias(out_feats, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's normal distribution for the residual map, and zeros for the bias."""
        reset_for_relu(self.res_fc)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, graph: DGLGraph, feat: Features, efeat: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                in_feats).
            efeat: The features of the edges, as `edge_func` takes them.

        Returns:
            The new features, as (destinations, out_feats).
        """
        relation, src, dst = layer_inputs(self, graph, feat)
        check_input_size(self, src, self._in_src_feats, most_dims=2)
        edges, reducer, out = Messages(self, relation), self.reducer.__name__, None
        if reducer in ("sum", "mean"):
            out = reduce_products(edges, reducer, src, self.edge_func, efeat, self._out_feats)
        if out is None:
            out = self._with_matrices(edges, reducer, src, self.edge_func(efeat))
        if self.res_fc is not None:
            check_rows(self, relation, dst, "v", self._in_dst_feats)
            out = out + self.res_fc(dst)
        return out if self.bias is None else out + self.bias

    def _with_matrices(
        self, edges: Messages, reducer: str, src: Tensor, matrices: Tensor
    ) -> Tensor:
        shape = (edges.relation.num_edges, self._in_src_feats, self._out_feats)
        if matrices.numel() != shape[0] * shape[1] * shape[2]:
            raise DGLError(
                f"NNConv: edge_func must give {shape[1]} x {shape[2]} numbers for each of the "
                f"{shape[0]} edges, but its result has shape {tuple(matrices.shape)}."
            )
        matrices = matrices.reshape(shape)
        if reducer == "max" or (src.is_cpu and shape[1] * shape[2] < _LEAST_FOR_BMM):
            return edges.reduce(reducer, src.unsqueeze(2), "u", matrices).sum(1)
        messages = torch.bmm(edges.gather(src, "u").unsqueeze(1), matrices).squeeze(1)
        return edges.reduce(reducer, messages, "e")
