"""Satorras, Hoogeboom and Welling, "E(n) Equivariant Graph Neural Networks", 2021."""

import torch
from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.messages.udf import EdgeBatch
from edgewise.nn._precision import widened
from edgewise.nn._stock import is_stock_method, stock
from edgewise.nn.conv._edge_networks import EdgeNetworks
from edgewise.nn.conv._shared import Features, check_rows, layer_inputs, optional_edge_input
from edgewise.nn.conv._user_functions import send


class EGNNConv(nn.Module):
    r"""Updates features h, and coordinates x that move with any rotation or shift of the input.

    .. math::

        m_e = \phi_e(h_u, h_v, \|x_u - x_v\|^2, f_e)

        h'_v = \phi_h(h_v, \sum_{e: u \to v} m_e)

        x'_v = x_v + \operatorname{mean}_{e: u \to v} \phi_x(m_e) \frac{x_u - x_v}{\|x_u - x_v\|}

    Each φ is a small network. An edge between coincident points moves nothing.

    Paper: Satorras, Hoogeboom and Welling, "E(n) Equivariant Graph Neural Networks", 2021.

    Args:
        in_size: Features of each node.
        hidden_size: The width of the hidden layers.
        out_size: Features of each node in the result.
        edge_feat_size: Features of each edge, or 0 for a layer that takes none. Default: 0.

    >>> conv = dgl.nn.EGNNConv(10, hidden_size=8, out_size=2)
    >>> h, x = conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.rand(3, 3))
    >>> h.shape, x.shape
    (torch.Size([3, 2]), torch.Size([3, 3]))
    """

    def __init__(
        self, in_size: int, hidden_size: int, out_size: int, edge_feat_size: int = 0
    ) -> None:
        super().__init__()
        self.in_size, self.hidden_size, self.out_size = in_size, hidden_size, out_size
        self.edge_feat_size = edge_feat_size

        silu = nn.SiLU()  # One module for all three networks, as in DGL.

        def mlp(first: int, last: int, bias: bool = True) -> nn.Sequential:
            return nn.Sequential(
                nn.Linear(first, hidden_size), silu, nn.Linear(hidden_size, last, bias)
            )

        self.edge_mlp = mlp(2 * in_size + 1 + edge_feat_size, hidden_size).append(silu)
        self.node_mlp = mlp(in_size + hidden_size, out_size)
        self.coord_mlp = mlp(hidden_size, 1, bias=False)

    @stock
    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Make the messages. A subclass may override this.

        Args:
            edges: Has "h" and "x" on both ends. The edges have their squared length "radial", their
                direction "x_diff", and their features "a" if the layer takes some.

        Returns:
            Each edge's m as "msg_h", and its shift as "msg_x".
        """
        inputs = [edges.src["h"], edges.dst["h"], edges.data["radial"]]
        if self.edge_feat_size:
            inputs.append(edges.data["a"])
        m = self.edge_mlp(torch.cat(inputs, -1))
        return {"msg_x": self.coord_mlp(m) * edges.data["x_diff"], "msg_h": m}

    def forward(
        self,
        graph: DGLGraph,
        node_feat: Features,
        coord_feat: Features,
        edge_feat: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            node_feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                in_size).
            coord_feat: The sources' coordinates, or a pair with the destinations'. Each is (nodes,
                dimensions).
            edge_feat: (edges, edge_feat_size), if that size is not 0. By default there are none.

        Returns:
            h' as (destinations, out_size), and x' as (destinations, dimensions).
        """
        relation, src, dst = layer_inputs(self, graph, node_feat)
        _, x_src, x_dst = layer_inputs(self, graph, coord_feat)
        check_rows(self, relation, src, "u", self.in_size)
        check_rows(self, relation, dst, "v", self.in_size)
        edges = EdgeNetworks(self, relation)
        offset = edges.combine(x_src, "u", "sub", x_dst, "v")
        squared = widened(offset).square().sum(1, keepdim=True)
        apart = squared > 0
        direction = (offset * (torch.where(apart, squared, 1).rsqrt() * apart)).to(offset.dtype)
        radial = squared.to(offset.dtype)
        f = optional_edge_input(self, relation, edge_feat, self.edge_feat_size)
        if is_stock_method(self, "message"):
            m = edges.network(self.edge_mlp, src, dst, [radial] if f is None else [radial, f])
            shift = edges.reduce("mean", direction, "e", self.coord_mlp(m))
        else:
            ends = {"h": src, "x": x_src}, {"h": dst, "x": x_dst}
            sent = send(self.message, graph, *ends, {"radial": radial, "x_diff": direction, "a": f})
            m, shift = sent["msg_h"], edges.reduce("mean", sent["msg_x"], "e")
        return self.node_mlp(torch.cat([dst, edges.reduce("sum", m, "e")], -1)), x_dst + shift
