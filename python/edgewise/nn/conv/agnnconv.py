"""Thekumparampil et al., "Attention-based Graph Neural Network for Semi-supervised Learning",
2018."""

from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._precision import widened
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
    r"""Attention by the cosine of the angle between two nodes' features.

    .. math::

        a_e = \operatorname{softmax}_{e: u \to v}(\beta \cos(h_u, h_v))

        h'_v = \sum_{e: u \to v} a_e h_u

    Paper: Thekumparampil et al., "Attention-based Graph Neural Network for Semi-supervised
    Learning", 2018.

    Args:
        init_beta: The first value of beta. Default: 1.0.
        learn_beta: Whether beta is learnt. Default: True.
        allow_zero_in_degree: Whether to accept a graph with nodes that no edge reaches. Default:
            False.

    >>> dgl.nn.AGNNConv()(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 10)).shape
    torch.Size([3, 10])
    """

    beta: Tensor

    def __init__(
        self, init_beta: float = 1.0, learn_beta: bool = True, allow_zero_in_degree: bool = False
    ) -> None:
        super().__init__()
        self._allow_zero_in_degree = allow_zero_in_degree
        add_scalar(self, "beta", init_beta, learn_beta)

    def forward(self, graph: DGLGraph, feat: Features) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes, ...,
                size).

        Returns:
            The new features, as (destinations, ..., size).
        """
        relation, src, dst = layer_inputs(self, graph, feat)
        check_input_size(self, src, src.shape[-1])
        check_rows(self, relation, dst, "v", src.shape[-1])
        value = _as_heads(src)
        key = _unit(value)
        query = key if dst is src else _unit(_as_heads(dst))
        out = attention(relation, query * self.beta[0], key, value, scale=1.0)
        return self._checked(relation, out.view(dst.shape))


def _as_heads(x: Tensor) -> Tensor:
    return x.unsqueeze(1).flatten(1, -2)


def _unit(x: Tensor) -> Tensor:
    # In float16 a length can overflow, and the least length that normalize divides by is 0.
    return nn.functional.normalize(widened(x), dim=2).to(x.dtype)
