"""Hu et al., "Strategies for Pre-training Graph Neural Networks", 2020."""

from typing import Any

from torch import Tensor

from edgewise.nn.conv._messages import Messages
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

    def forward(self, graph: Any, node_feat: Features, edge_feat: Tensor) -> Tensor:
        """Maps (sources, *), or a pair, to what `apply_func` makes of (destinations, *)."""
        adjacency, src, dst = layer_inputs(self, graph, node_feat)
        edges = Messages(self, adjacency)
        messages = edges.combine(src, "u", "add", edge_feat, "e").relu()
        return self._update(adjacency, dst, edges.reduce("sum", messages, "e"))
