"""Hu et al., "Strategies for Pre-training Graph Neural Networks", 2020."""

from torch import Tensor

from edgewise._kernels.rectified_sum import rectified_sum
from edgewise.graph.dglgraph import DGLGraph
from edgewise.messages.udf import EdgeBatch
from edgewise.nn._stock import is_stock_method, stock
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import Activation, Features, layer_inputs
from edgewise.nn.conv._user_functions import send
from edgewise.nn.conv.ginconv import Isomorphism


class GINEConv(Isomorphism):
    r"""GIN with edge features y, of the same size as the nodes', and with f as `apply_func`.

    .. math::

        h'_v = f((1 + \epsilon) h_v + \sum_{e: u \to v} \operatorname{ReLU}(h_u + y_e))

    Paper: Hu et al., "Strategies for Pre-training Graph Neural Networks", 2020.

    Args:
        apply_func: A module or function of each node's sum, usually a small network. By default
            there is none.
        init_eps: The first value of eps. Default: 0.
        learn_eps: Whether eps is learnt. Default: False.

    >>> conv = dgl.nn.GINEConv(torch.nn.Linear(10, 2))
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.ones(2, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self, apply_func: Activation = None, init_eps: float = 0, learn_eps: bool = False
    ) -> None:
        super().__init__(apply_func, init_eps, learn_eps)

    @stock
    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Make the messages. A subclass may override this.

        Args:
            edges: Has "hn" on the sources and "he" on the edges.

        Returns:
            What each edge sends, as "m".
        """
        return {"m": (edges.src["hn"] + edges.data["he"]).relu()}

    def forward(self, graph: DGLGraph, node_feat: Features, edge_feat: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            node_feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                ...).
            edge_feat: The features of the edges, as (edges, ...).

        Returns:
            What `apply_func` makes of (destinations, ...).
        """
        relation, src, dst = layer_inputs(self, graph, node_feat)
        edges = Messages(self, relation)
        if not is_stock_method(self, "message"):
            messages = send(self.message, graph, {"hn": src}, {}, {"he": edge_feat})["m"]
        elif (total := rectified_sum(relation, src, edge_feat)) is not None:
            return self._update(relation, dst, total)
        else:
            messages = edges.combine(src, "u", "add", edge_feat, "e").relu()
        return self._update(relation, dst, edges.reduce("sum", messages, "e"))
