"""Message passing on one relation, with errors in a layer's name."""

from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise.nn._precision import widened
from edgewise.ops.message import edge_messages, reduce_messages


class Messages:
    """Values belong to sources ("u"), destinations ("v") or edges ("e")."""

    def __init__(self, layer: nn.Module, relation: Layouts) -> None:
        self.relation, self.caller = relation, type(layer).__name__

    def reduce(self, reducer: str, values: Tensor, at: str, weight: Tensor | None = None) -> Tensor:
        """Over the edges into each destination, with the values times each edge's weight."""
        combine = "copy" if weight is None else "mul"
        return reduce_messages(
            self.relation, combine, reducer, values, at, weight, "e", self.caller
        )

    def wide_sum(self, values: Tensor, at: str, weight: Tensor) -> Tensor:
        """The weighted sum, in 32 bits or more."""
        return self.reduce("sum", widened(values), at, widened(weight))

    def gather(self, values: Tensor, at: str) -> Tensor:
        """A row for each edge."""
        return edge_messages(self.relation, "copy", values, at, caller=self.caller)

    def combine(self, lhs: Tensor, lhs_at: str, how: str, rhs: Tensor, rhs_at: str) -> Tensor:
        """A row for each edge, by "add", "sub", "mul", "div" or "dot"."""
        return edge_messages(self.relation, how, lhs, lhs_at, rhs, rhs_at, self.caller)

    def reached(self, ndim: int = 2) -> Tensor:
        """Whether each destination has an edge, shaped to broadcast over its features."""
        return (self.relation.degrees("v") > 0).view(-1, *[1] * (ndim - 1))
