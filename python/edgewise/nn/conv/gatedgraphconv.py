"""Li et al., "Gated Graph Sequence Neural Networks", 2016."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.torch_private import is_exporting
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._stock import is_stock_linear
from edgewise.nn._typed_rows import TypeIds, as_types, typed_product, typed_sources
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    NeedsInEdges,
    check_input_size,
    check_one_node_set,
    layer_inputs,
    reset_for_relu,
)
from edgewise.nn.utils.recurrent import run_gru_cell


class GatedGraphConv(NeedsInEdges):
    r"""Takes `n_steps` steps of a GRU, whose input is the sum of typed messages.

    .. math::

        h'_v = \operatorname{GRU}(\sum_{e: u \to v} (W_{t(e)} h_u + b_{t(e)}), h_v)

    Here t(e) is the edge's type. The input is padded with zeros to `out_feats`.

    Paper: Li et al., "Gated Graph Sequence Neural Networks", 2016.

    Args:
        in_feats: Features of each node.
        out_feats: Features of each node in the result.
        n_steps: How many times the messages are sent.
        n_etypes: How many edge types there are.
        bias: Whether the GRU has biases. The linear maps always have. Default: True.

    >>> conv = dgl.nn.GatedGraphConv(10, 12, n_steps=2, n_etypes=3)
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.tensor([2, 0])).shape
    torch.Size([3, 12])
    """

    _allow_zero_in_degree = True

    def __init__(
        self, in_feats: int, out_feats: int, n_steps: int, n_etypes: int, bias: bool = True
    ) -> None:
        super().__init__()
        if in_feats > out_feats:
            raise DGLError(f"GatedGraphConv: in_feats={in_feats} exceeds out_feats={out_feats}.")
        self._in_feats, self._out_feats = in_feats, out_feats
        self._n_steps, self._n_etypes = n_steps, n_etypes
        self.linears = nn.ModuleList(nn.Linear(out_feats, out_feats) for _ in range(n_etypes))
        self.gru = nn.GRUCell(out_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Torch's default for the GRU; Glorot's normal distribution and zeros for the maps."""
        self.gru.reset_parameters()
        reset_for_relu(*self.linears)

    def forward(self, graph: DGLGraph, feat: Tensor, etypes: TypeIds | None = None) -> Tensor:
        """Apply the layer.

        Args:
            graph: A homogeneous graph. A single step also runs on a block.
            feat: The features of the nodes, as (nodes, in_feats).
            etypes: The type of each edge, as (edges,). The default serves a layer with one edge
                type.

        Returns:
            The new features, as (nodes, out_feats).
        """
        relation, h, _ = layer_inputs(self, graph, feat)
        if self._n_steps != 1:
            check_one_node_set(self, graph)
        if h.ndim != 2 or h.shape[1] > self._out_feats:
            check_input_size(self, h, self._in_feats, most_dims=2)
        receive = self._receiver(relation, etypes)
        h = nn.functional.pad(h, (0, self._out_feats - h.shape[1]))
        for _ in range(self._n_steps):
            h = run_gru_cell(self.gru, receive(h), h[: relation.num_dst])
        return self._checked(relation, h)

    def _receiver(self, relation: Layouts, etypes: TypeIds | None) -> Callable[[Tensor], Tensor]:
        """The function from the nodes' states to the sum of the messages into each node."""
        count, edges = self._n_etypes, Messages(self, relation)
        if etypes is None and count != 1:
            raise DGLError(f"GatedGraphConv: {count} edge types need etypes.")
        if etypes is not None:
            types = as_types(
                etypes, relation.num_edges, count, relation.device, "etypes", "GatedGraphConv"
            )
        if count == 1:
            return lambda h: edges.reduce("sum", self.linears[0](h), "u")
        maps = [m for m in self.linears if is_stock_linear(m) and m.bias is not None]
        if len(maps) != count:
            return lambda h: edges.reduce(
                "sum", self._type_by_type(edges.gather(h, "u"), types), "e"
            )

        pairs = typed_sources(relation, types, count, "GatedGraphConv")
        weight = torch.stack([m.weight.T for m in maps])
        bias = Messages(self, pairs.types).gather(torch.stack([m.bias for m in maps]), "v")

        def receive(h: Tensor) -> Tensor:
            rows = Messages(self, pairs.nodes).gather(h, "v")
            messages = typed_product(pairs.types, rows, weight, "GatedGraphConv") + bias
            return Messages(self, pairs.edges).reduce("sum", messages, "u")

        return receive

    def _type_by_type(self, rows: Tensor, types: Tensor) -> Tensor:
        """Calls each map on the rows of its type, if there are any."""
        out = torch.zeros_like(rows)
        for number, module in enumerate(self.linears):
            chosen = types == number
            if is_exporting():
                out = torch.where(chosen.unsqueeze(1), module(rows).to(out.dtype), out)
            elif chosen.any():
                out[chosen] = module(rows[chosen]).to(out.dtype)
        return out
