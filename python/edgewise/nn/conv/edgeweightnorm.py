"""Edge weights, normalised by the weighted degrees of their ends."""

import torch
from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.messages import sddmm, spmm
from edgewise._kernels.torch_private import is_plain
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._precision import widened
from edgewise.ops.arguments import check_choice, check_features, relation_of


class EdgeWeightNorm(nn.Module):
    r"""Normalises edge weights by weighted degrees, for use with `GraphConv(norm="none")`.

    .. math::

        \text{both: } w_e / \sqrt{\text{out}_u \text{in}_v} \qquad \text{right: } w_e / \text{in}_v

    Here out and in are the total weights that leave u and reach v, each plus `eps`. "none" changes
    nothing.

    Paper: Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks",
    2017.

    Args:
        norm: "both", "right" or "none". Default: "both".
        eps: Added to each total weight. Default: 0.0.

    >>> dgl.nn.EdgeWeightNorm("right")(dgl.graph(([0, 1], [2, 2])), torch.tensor([1.0, 3.0]))
    tensor([0.2500, 0.7500])
    """

    def __init__(self, norm: str = "both", eps: float = 0.0) -> None:
        super().__init__()
        check_choice(norm, ("both", "right", "none"), "norm", "EdgeWeightNorm")
        self._norm, self._eps = norm, eps

    def forward(self, graph: DGLGraph, edge_weight: Tensor) -> Tensor:
        """Normalise the weights.

        Args:
            graph: A graph or block with one relation.
            edge_weight: The weights, as (edges,). For "both", they must be positive.

        Returns:
            The new weights, as (edges,).
        """
        relation = relation_of(graph, "EdgeWeightNorm")
        return normalise(relation, edge_weight, "EdgeWeightNorm", self._norm, self._eps)


def normalise(
    relation: Layouts, weight: Tensor, caller: str, norm: str = "both", eps: float = 0.0
) -> Tensor:
    check_features(relation, weight, "e", caller, "edge_weight")
    if weight.shape[1:].numel() != 1:
        raise DGLError(
            f"{caller}: only one weight for each edge can be normalised, "
            f"but edge_weight has shape {tuple(weight.shape)}."
        )
    if norm == "both" and is_plain(weight) and (weight <= 0).any():
        raise DGLError(
            f"{caller}: the weights must be positive, since their sums' roots are taken."
        )
    if not weight.is_floating_point():
        weight = weight.to(torch.get_default_dtype())
    if norm == "none":
        return weight
    wide = widened(weight)

    def total(end: str) -> Tensor:
        # On the edges, so that no derivative meets the zero of a node that has none.
        sums = spmm(relation, wide, None, "copy", "e", "e", "sum", end)
        return sddmm(relation, sums + eps, None, "copy", end, end)

    if norm == "both":
        return (wide * total("u").rsqrt() * total("v").rsqrt()).to(weight.dtype)
    divisor = total("v")
    # The weights into a node that has only zeros stay zeros.
    return (wide / divisor.where((divisor != 0) | (wide != 0), 1)).to(weight.dtype)
