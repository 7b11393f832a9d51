"""The propagation of TWIRLS: gradient descent on an energy of the graph, reweighted on the way."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._precision import widened
from edgewise.nn._stock import is_stock, is_stock_method, stock
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import check_one_node_set, layer_inputs
from edgewise.nn.conv._user_functions import with_features
from edgewise.ops.arguments import relation_of
from edgewise.ops.fused import aggregate


class Attention(nn.Module):
    """Weighs edges by `1 / max(tau, distance ** (2 - p))`, and cuts those beyond a positive T.

    Args:
        tau: The least cost of an edge in reweighting, which bounds its weight.
        T: If positive, reweighting cuts the edges that cost more.
        p: In reweighting, an edge costs `distance ** (2 - p)`.
        attn_dropout: The probability of dropping each edge's new weight.
    """

    def __init__(self, tau: float, T: float, p: float, attn_dropout: float = 0.0) -> None:
        super().__init__()
        self.tau, self.T, self.p, self.attn_dropout = tau, T, p, attn_dropout

    def reweighting(self, graph: DGLGraph) -> None:
        """Turns the squared distances "w" on the edges of `graph` into weights."""
        cost = ((graph.edata["w"].relu() + 1e-7) ** (1 - self.p / 2)).clamp(min=self.tau)
        weight = torch.where(cost > self.T, 0, 1 / cost) if self.T > 0 else 1 / cost
        graph.edata["w"] = weight + 1e-9

    def forward(self, graph: DGLGraph, Y: Tensor, etas: Tensor | None = None) -> DGLGraph:
        """Returns the graph with new weights "w", and their sums "deg" from before dropout.

        Args:
            graph: The graph to change.
            Y: (nodes, d), whose rows' distances set the weights.
            etas: A scale for each of the d features.
        """
        edges = Messages(self, relation_of(graph, "Attention"))
        y = Y if etas is None else Y * etas
        norms = y.square().sum(1, keepdim=True)
        squared = edges.combine(norms, "u", "add", norms, "v")
        graph.edata["w"] = (squared - 2 * edges.combine(y, "u", "dot", y, "v")).flatten()
        self.reweighting(graph)
        weight = graph.edata["w"]
        graph.ndata["deg"] = edges.reduce("sum", weight, "e")
        graph.edata["w"] = nn.functional.dropout(weight, self.attn_dropout, self.training)
        return graph


class _Step(nn.Module, ABC):
    """`y = keep * y + alp * lam * scale * A @ (scale * y) + feed * x`."""

    @abstractmethod
    def _factors(
        self, graph: DGLGraph, alp: float, lam: float
    ) -> tuple[Tensor, float, Tensor | float]:
        """(scale, keep, feed)."""

    @stock
    def _prop(self, graph: DGLGraph, Y: Tensor, lam: float) -> Tensor:
        """`scale * A @ (scale * Y)`. Subclasses override this by DGL's name."""
        scale, _, _ = self._factors(graph, 0, lam)
        edges = Messages(self, relation_of(graph, type(self).__name__))
        return scale * edges.reduce("sum", scale * Y, "u", graph.edata["w"])

    @stock
    def forward(self, graph: DGLGraph, Y: Tensor, X: Tensor, alp: float, lam: float) -> Tensor:
        """Returns the next Y.

        Args:
            graph: Has the weights A as "w" on its edges, and the degrees as "deg" on its nodes.
            Y: (nodes, d), the last step's result.
            X: (nodes, d), the input of the first step.
            alp: The step's size.
            lam: The weight of the edges' term of the energy.
        """
        _, keep, feed = self._factors(graph, alp, lam)
        return keep * Y + alp * lam * self._prop(graph, Y, lam) + feed * X

    def fused(
        self, graph: DGLGraph, x: Tensor, alp: float, lam: float
    ) -> Callable[[Tensor], Tensor]:
        """`forward` as one pass over the edges, for as many steps as the weights stay the same."""
        edges = Messages(self, relation_of(graph, "TWIRLSUnfoldingAndAttention"))
        scale, keep, feed = self._factors(graph, alp, lam)
        weight = alp * lam * graph.edata["w"].reshape(-1, 1)
        entries, pull = weight * edges.combine(scale, "u", "mul", scale, "v"), feed * x

        def step(y: Tensor) -> Tensor:
            rest = torch.add(pull, y, alpha=keep)
            return aggregate(edges.relation, y, edges.caller, edge_weight=entries, addend=rest)

        return step


class Propagate(_Step):
    """The step `y = (1 - alp) * y + alp * (lam * P ** -0.5 @ A @ P ** -0.5 @ y + x / P)`.

    The preconditioner P is `lam * degree + 1 - lam`.
    """

    def _factors(self, graph: DGLGraph, alp: float, lam: float) -> tuple[Tensor, float, Tensor]:
        scale = _inverse_root(lam * graph.ndata["deg"].reshape(-1, 1) + 1 - lam)
        return scale, 1 - alp, alp * scale.square()


class PropagateNoPrecond(_Step):
    """The step `y = (1 - alp - alp * lam) * y + alp * (lam * S @ y + x)`.

    S is A over the root of both ends' degrees.
    """

    def _factors(self, graph: DGLGraph, alp: float, lam: float) -> tuple[Tensor, float, float]:
        return _inverse_root(graph.ndata["deg"].reshape(-1, 1)), 1 - alp - alp * lam, alp


def _inverse_root(values: Tensor) -> Tensor:
    """A node without edges may have the value 0 or less, which counts as 1."""
    return torch.where(values > 0, values, 1).rsqrt()


class TWIRLSUnfoldingAndAttention(nn.Module):
    r"""The propagation of TWIRLS: `prop_step` steps of size `alp` towards the y that minimises

    .. math::

        \|y - x\|^2 + \lambda \sum_{e: u \to v} w_e \|y_u - y_v\|^2

    The weights w start as 1. They are set from y before the first step if `init_att`, and after
    `attn_aft` steps if that is positive.

    Paper: Yang et al., "Graph Neural Networks Inspired by Classical Iterative Algorithms", 2021.

    Args:
        d: Features of each node.
        alp: The size of a step. 0 stands for `1 / (lam + 1)`.
        lam: The weight of the edges' term of the energy.
        prop_step: How many steps of the descent to take.
        attn_aft: After how many steps to reweight the edges, if positive. Default: -1.
        tau: The least cost of an edge in reweighting, which bounds its weight. Default: 0.2.
        T: If positive, reweighting cuts the edges that cost more. Default: -1.
        p: In reweighting, an edge costs `distance ** (2 - p)`. Default: 1.
        use_eta: Whether reweighting learns a scale for each feature. Default: False.
        init_att: Whether to reweight the edges before the steps. Default: False.
        attn_dropout: The probability of dropping each edge's new weight. Default: 0.
        precond: Whether the steps are preconditioned by the degrees. Default: True.

    >>> unfold = dgl.nn.TWIRLSUnfoldingAndAttention(10, alp=0, lam=1, prop_step=4, attn_aft=2)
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

    def stock_step(self) -> _Step | None:
        """The first of the steps, if all are alike and untouched."""
        steps = list(self.prop_layers)
        for kind in (Propagate, PropagateNoPrecond):
            if steps and all(is_stock(s, kind) and is_stock_method(s, "_prop") for s in steps):
                return cast(_Step, steps[0])
        return None

    @stock
    def forward(self, g: DGLGraph, X: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            g: A homogeneous graph.
            X: The features of the nodes, as (nodes, d).

        Returns:
            The propagated features, as (nodes, d).
        """
        relation, x, _ = layer_inputs(self, g, X)
        check_one_node_set(self, g)
        y = start = widened(x)
        degrees, ones = relation.degrees("v").to(y.dtype), y.new_ones(relation.num_edges, 1)
        graph = with_features(g, {"deg": degrees}, {}, {"w": ones})
        step = self.stock_step()
        for i, layer in enumerate(self.prop_layers):
            if i in (0, self.attn_aft):
                attention = self.attn_layer if i else self.init_attn
                if attention is not None and (i or self.init_att):
                    graph = attention(graph, y, self.etas)
                if step is not None:
                    fused = step.fused(graph, start, self.alp, self.lam)
            y = layer(graph, y, start, self.alp, self.lam) if step is None else fused(y)
        return y.to(x.dtype)
