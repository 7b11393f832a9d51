"""Xu et al., "How Powerful are Graph Neural Networks?", 2019."""

import torch
from torch import Tensor, nn

from edgewise._kernels.aggregate import aggregate
from edgewise._kernels.backend import FLOATS
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.torch_private import is_plain
from edgewise.errors import DGLError
from edgewise.fusion.dropouts import before_dropout
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._networks import apply_network
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    activate,
    add_scalar,
    check_rows,
    layer_inputs,
)
from edgewise.ops.arguments import check_choice


class Isomorphism(nn.Module):
    """The update `apply_func((1 + eps) * h[v] + n[v])` of GIN and its variants."""

    eps: Tensor

    def __init__(self, apply_func: Activation, init_eps: float, learn_eps: bool) -> None:
        super().__init__()
        self.apply_func = apply_func
        add_scalar(self, "eps", init_eps, learn_eps)

    def _update(self, relation: Layouts, own: Tensor, neighbours: Tensor) -> Tensor:
        check_rows(self, relation, own, "v")
        if own.ndim != neighbours.ndim or any(
            a != b and 1 not in (a, b) for a, b in zip(own.shape, neighbours.shape, strict=True)
        ):
            raise DGLError(
                f"{type(self).__name__}: messages of shape {tuple(neighbours.shape[1:])} cannot "
                f"be added to the destinations' features of shape {tuple(own.shape[1:])}."
            )
        out = torch.addcmul(neighbours, own, 1.0 + self.eps)
        return out if self.apply_func is None else apply_network(self.apply_func, out)


class GINConv(Isomorphism):
    r"""The graph isomorphism layer, with f as `apply_func` and w the optional edge weights.

    .. math::

        h'_v = \operatorname{activation}(f((1 + \epsilon) h_v
        + \operatorname{aggregate}_{e: u \to v} w_e h_u))

    Paper: Xu et al., "How Powerful are Graph Neural Networks?", 2019.

    Args:
        apply_func: A module or function of each node's sum, usually a small network. By default
            there is none.
        aggregator_type: "sum", "mean" or "max". Default: "sum".
        init_eps: The first value of eps. Default: 0.
        learn_eps: Whether eps is learnt. Default: False.
        activation: A function of the result. By default there is none.

    >>> conv = dgl.nn.GINConv(torch.nn.Linear(10, 2))
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        apply_func: Activation = None,
        aggregator_type: str = "sum",
        init_eps: float = 0,
        learn_eps: bool = False,
        activation: Activation = None,
    ) -> None:
        super().__init__(apply_func, init_eps, learn_eps)
        check_choice(aggregator_type, ("sum", "mean", "max"), "aggregator_type", "GINConv")
        self._aggregator_type = aggregator_type
        self.activation = activation

    def forward(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None = None) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes, ...).
            edge_weight: A weight for each edge. It defaults to 1.

        Returns:
            What `apply_func` makes of (destinations, ...).
        """
        relation, src, dst = layer_inputs(self, graph, feat)
        eps, reducer = self.eps, self._aggregator_type
        if edge_weight is None and reducer != "max" and _are_alike(relation, src, dst, eps):
            own = dst if _is_constant_zero(eps) else dst * (1.0 + eps)
            out = aggregate(relation, src, None, own, -1.0 if reducer == "mean" else 0.0, 0.0, "v")
            out = out if (apply_func := self.apply_func) is None else apply_network(apply_func, out)
        else:
            neighbours = Messages(self, relation).reduce(reducer, src, "u", edge_weight)
            out = self._update(relation, dst, neighbours)
        return before_dropout(activate(self.activation, out))


def _are_alike(relation: Layouts, src: Tensor, dst: object, eps: object) -> bool:
    """Whether the sum over neighbours can add a node's own row: nothing broadcasts or converts."""
    return (
        isinstance(dst, Tensor)
        and isinstance(eps, Tensor)
        and src.dtype in FLOATS
        and src.dtype == dst.dtype == eps.dtype
        and src.ndim == 2
        and dst.shape == (relation.num_dst, src.shape[1])
        and eps.shape == (1,)
        and (dst is src or dst.device == src.device)
    )


def _is_constant_zero(eps: Tensor) -> bool:
    # Reading a value on a GPU would wait for it.
    return is_plain(eps) and eps.is_cpu and not wants_derivative(eps) and eps.item() == 0
