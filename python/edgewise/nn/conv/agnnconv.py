"""Thekumparampil et al., "Attention-based Graph Neural Network for Semi-supervised Learning",
2018."""

from typing import Any

from torch import Tensor, nn

from edgewise.nn.conv._shared import (
    Features,
    NeedsInEdges,
    add_scalar,
    check_input_size,
    check_rows,
    layer_inputs,
)
from edgewise.ops.fused import attention


class AGNNConv(NeedsInEdges):
    """`h'[v] = sum over u -> v of a[e] * h[u]`, with `a = softmax of beta * cos(h[u], h[v])`.

    >>> AGNNConv()(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10)).shape
    torch.Size([3, 10])
    """

    beta: Tensor

    def __init__(
        self, init_beta: float = 1.0, learn_beta: bool = True, allow_zero_in_degree: bool = False
    ) -> None:
        super().__init__()
        self._allow_zero_in_degree = allow_zero_in_degree
        add_scalar(self, "beta", init_beta, learn_beta)

    def forward(self, graph: Any, feat: Features) -> Tensor:
        """Maps (sources, *, size), or a pair, to (destinations, *, size)."""
        adjacency, src, dst = layer_inputs(self, graph, feat)
        check_input_size(self, src, src.shape[-1])
        check_rows(self, adjacency, dst, "v", src.shape[-1])
        value = _as_heads(src)
        key = nn.functional.normalize(value, dim=2)
        query = key if dst is src else nn.functional.normalize(_as_heads(dst), dim=2)
        out = attention(adjacency, query * self.beta[0], key, value, scale=1.0)
        return self._checked(adjacency, out.view(dst.shape))


def _as_heads(x: Tensor) -> Tensor:
    return x.unsqueeze(1).flatten(1, -2)
