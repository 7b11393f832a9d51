"""Hu et al., "Strategies for Pre-training Graph Neural Networks", 2020."""

from typing import Any

from torch import Tensor

from edgewise.nn.conv._messages import Messages, sum_of_own_messages
from edgewise.nn.conv._shared import Activation, Features, layer_inputs
from edgewise.nn.conv.ginconv import Isomorphism


class GINEConv(Isomorphism):
    """GIN with edge features f, of the same size as the nodes':

        h'[v] = apply_func((1 + eps) * h[v] + sum over u -> v of relu(h[u] + f[e]))

    >>> conv = GINEConv(torch.nn.Linear(10, 2))
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.ones(2, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self, apply_func: Activation = None, init_eps: float = 0, learn_eps: bool = False
    ) -> None:
        super().__init__(apply_func, init_eps, learn_eps)

    def message(self, edges: Any) -> dict[str, Tensor]:
        """What an edge sends. `forward` calls it only if a subclass overrides it."""
        return {"m": (edges.src["hn"] + edges.data["he"]).relu()}

    def forward(self, graph: Any, node_feat: Features, edge_feat: Tensor) -> Tensor:
        """Maps (sources, *), or a pair, to what `apply_func` makes of (destinations, *)."""
        adjacency, src, dst = layer_inputs(self, graph, node_feat)
        if type(self).message is not GINEConv.message:
            sums = sum_of_own_messages(self, graph, {"hn": src}, {"he": edge_feat})
            return self._update(adjacency, dst, sums)
        edges = Messages(self, adjacency)
        messages = edges.combine(src, "u", "add", edge_feat, "e").relu()
        return self._update(adjacency, dst, edges.reduce("sum", messages, "e"))
