"""The stock aggregators of PNA and DGN, without mailboxes."""

import torch
from torch import Tensor

from edgewise.nn._precision import widened
from edgewise.nn.conv._aggregators import deviation, signed_root
from edgewise.nn.conv._messages import Messages


class Statistics:
    """Of the messages `values + own[v]` into each node v, where `values` belong to `at`.

    `own` shifts all of a node's messages alike, so they need not be stored for each edge.
    """

    def __init__(self, edges: Messages, values: Tensor, at: str, own: Tensor | None) -> None:
        # In 16 bits, a variance would be lost to rounding.
        self.edges, self.at, self.values = edges, at, widened(values)
        self.own = 0 if own is None else own
        self.mean = edges.reduce("mean", self.values, at)

    def plain(self, name: str) -> Tensor:
        """One that follows no direction. The rows of nodes without edges mean nothing."""
        edges, values, at = self.edges, self.values, self.at
        if name in ("max", "min"):
            return edges.reduce(name, values, at) + self.own
        if name == "mean":
            return self.mean + self.own
        if name == "sum":
            return (self.mean + self.own) * edges.relation.degrees("v").unsqueeze(1)
        if name in ("var", "std"):
            factors = (values, at, values) if at == "e" else (values.square(), at, None)
            variance = (edges.reduce("mean", *factors) - self.mean.square()).relu()
            return variance if name == "var" else deviation(variance)
        order = int(name.removeprefix("moment"))
        moment = edges.reduce(
            "mean", edges.combine(values, at, "sub", self.mean, "v") ** order, "e"
        )
        return signed_root(moment, order)

    def directional(self, kind: str, slope: Tensor, centre: Tensor) -> Tensor:
        """The average ("av") or absolute derivative ("dx") along a field with these slopes."""
        edges, slope = self.edges, slope.to(self.values.dtype)
        total = edges.reduce("sum", slope.abs(), "e")
        weight = slope.abs() if kind == "av" else slope
        weight = edges.combine(weight, "e", "div", torch.where(total > 0, total, 1), "v")
        out, mass = (
            edges.reduce("sum", self.values, self.at, weight),
            edges.reduce("sum", weight, "e"),
        )
        return out + mass * self.own if kind == "av" else (out + mass * (self.own - centre)).abs()
