"""The propagation of TWIRLS: gradient descent on an energy of the graph, reweighted on the way."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import check_one_node_set, layer_inputs
from edgewise.ops.fused import aggregate


class Attention(nn.Module):
    """Weighs edges by `1 / max(tau, distance ** (2 - p))`, and cuts those beyond a positive T."""

    def __init__(self, tau: float, T: float, p: float, attn_dropout: float = 0.0) -> None:
        super().__init__()
        self.tau, self.T, self.p, self.attn_dropout = tau, T, p, attn_dropout

    def forward(self, edges: Messages, y: Tensor, etas: Tensor | None) -> tuple[Tensor, Tensor]:
        """The edges' weights after dropout, and the nodes' total weights before it, as columns."""
        y = y if etas is None else y * etas
        norms = y.square().sum(1, keepdim=True)
        squared = edges.combine(norms, "u", "add", norms, "v")
        squared = squared - 2 * edges.combine(y, "u", "dot", y, "v")
        cost = ((squared.relu() + 1e-7) ** (1 - self.p / 2)).clamp(min=self.tau)
        weight = (torch.where(cost > self.T, 0, 1 / cost) if self.T > 0 else 1 / cost) + 1e-9
        dropped = nn.functional.dropout(weight, self.attn_dropout, self.training)
        return dropped, edges.reduce("sum", weight, "e")


class Propagate(nn.Module):
    """The step `y = (1 - alp) * y + alp * (lam * P ** -0.5 @ A @ P ** -0.5 @ y + x / P)`.

    The preconditioner P is `lam * degree + 1 - lam`.
    """

    def forward(self, degrees: Tensor, alp: float, lam: float) -> tuple[Tensor, float, Any]:
        """The factors of both sides of A, of y, and of x."""
        scale = _inverse_root(lam * degrees + 1 - lam)
        return scale, 1 - alp, alp * scale.square()


class PropagateNoPrecond(nn.Module):
    """The step `y = (1 - alp - alp * lam) * y + alp * (lam * S @ y + x)`.

    S is A over the root of both ends' degrees.
    """

    def forward(self, degrees: Tensor, alp: float, lam: float) -> tuple[Tensor, float, Any]:
        """The factors of both sides of A, of y, and of x."""
        return _inverse_root(degrees), 1 - alp - alp * lam, alp


def _inverse_root(values: Tensor) -> Tensor:
    """A node without edges may have the value 0 or less, which counts as 1."""
    return torch.where(values > 0, values, 1).rsqrt()


class TWIRLSUnfoldingAndAttention(nn.Module):
    """`prop_step` steps of size `alp` towards the y that minimises

        |y - x| ** 2 + lam * sum over u -> v of w[e] * |y[u] - y[v]| ** 2

    The weights w start as 1. `Attention` sets them from y before the first step if `init_att`,
    and after `attn_aft` steps if that is positive. With `use_eta` it learns a scale for each of
    the d features. An `alp` of 0 stands for `1 / (lam + 1)`.

    >>> unfold = TWIRLSUnfoldingAndAttention(10, alp=0, lam=1, prop_step=4, attn_aft=2)
    >>> unfold(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.rand(3, 10)).shape
    torch.Size([3, 10])
    """

    def __init__(
        self,
        d: int,
        alp: float,
        lam: float,
        prop_step: int,
        attn_aft: int = -1,
        tau: float = 0.2,
        T: float = -1,
        p: float = 1,
        use_eta: bool = False,
        init_att: bool = False,
        attn_dropout: float = 0,
        precond: bool = True,
    ) -> None:
        super().__init__()
        self.d, self.alp, self.lam = d, alp if alp > 0 else 1 / (lam + 1), lam
        self.tau, self.p, self.prop_step, self.attn_aft = tau, p, prop_step, attn_aft
        self.use_eta, self.init_att = use_eta, init_att
        kind = Propagate if precond else PropagateNoPrecond
        self.prop_layers = nn.ModuleList(kind() for _ in range(prop_step))
        self.init_attn = Attention(tau, T, p, attn_dropout) if init_att else None
        self.attn_layer = Attention(tau, T, p, attn_dropout) if attn_aft >= 0 else None
        self.etas = nn.Parameter(torch.ones(d)) if use_eta else None

    def forward(self, g: Any, X: Tensor) -> Tensor:
        """Maps (nodes, d) to the same shape."""
        adjacency, x, _ = layer_inputs(self, g, X)
        check_one_node_set(self, g)
        edges, y = Messages(self, adjacency), x
        weight, degrees = 1, adjacency.degrees("v").to(x.dtype).unsqueeze(1)
        for i, layer in enumerate(self.prop_layers):
            if i in (0, self.attn_aft):
                attention = self.attn_layer if i else self.init_attn
                if attention is not None:
                    weight, degrees = attention(edges, y, self.etas)
                scale, keep, feed = layer(degrees, self.alp, self.lam)
                entries = edges.combine(scale, "u", "mul", scale, "v")
                entries, pull = self.alp * self.lam * weight * entries, feed * x
            rest = torch.add(pull, y, alpha=keep)
            y = aggregate(adjacency, y, edges.caller, edge_weight=entries, addend=rest)
        return y
