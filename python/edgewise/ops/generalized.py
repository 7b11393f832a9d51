"""gspmm and gsddmm: any built-in message, with or without a reduction, on plain tensors."""

from typing import Any

from torch import Tensor

from edgewise.ops.arguments import Graph, check_choice, relation_of
from edgewise.ops.message import edge_messages, reduce_messages

ARITHMETIC = ("add", "sub", "mul", "div")
REDUCERS = ("sum", "mean", "max", "min")
TARGETS = ("u", "v", "e")
_SPMM_OPS = ("copy_lhs", "copy_rhs", *ARITHMETIC)
_SDDMM_OPS = (*_SPMM_OPS, "dot")


def gspmm(g: Graph, op: str, reduce_op: str, lhs_data: Any, rhs_data: Any) -> Tensor:
    """Reduces `lhs_data[u] op rhs_data[e]` over the edges e = u -> v into each destination v.

    Dimensions after the first broadcast, and a node without incoming edges gets 0.

    Args:
        g: A graph with one relation.
        op: "add", "sub", "mul", "div", "copy_lhs" or "copy_rhs". A copy ignores the other operand.
        reduce_op: "sum", "mean", "max" or "min".
        lhs_data: A row for each source node.
        rhs_data: A row for each edge.

    Returns:
        A row for each destination node.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> dgl.ops.gspmm(g, "mul", "sum", torch.tensor([1.0, 2.0, 0.0]), torch.tensor([10.0, 100.0]))
    tensor([  0.,   0., 210.])
    """
    check_choice(op, _SPMM_OPS, "op", "gspmm")
    check_choice(reduce_op, REDUCERS, "reduce_op", "gspmm")
    relation = relation_of(g, "gspmm")
    if op == "copy_rhs":
        return reduce_messages(relation, "copy", reduce_op, rhs_data, "e")
    return reduce_messages(relation, op.removesuffix("_lhs"), reduce_op, lhs_data, "u", rhs_data)


def gsddmm(
    g: Graph, op: str, lhs_data: Any, rhs_data: Any, lhs_target: str = "u", rhs_target: str = "v"
) -> Tensor:
    """Computes `lhs_data op rhs_data` on every edge, in edge-id order.

    Dimensions after the first broadcast; dot sums over the last one and leaves it size 1.

    Args:
        g: A graph with one relation.
        op: "add", "sub", "mul", "div", "dot", "copy_lhs" or "copy_rhs".
        lhs_data: The left operand, with a row for each of its targets.
        rhs_data: The right operand, likewise.
        lhs_target: Whether the left operand belongs to sources "u", destinations "v" or edges "e".
            Default: "u".
        rhs_target: The same for the right operand. Default: "v".

    Returns:
        A row for each edge.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> x = torch.tensor([1.0, 2.0, 5.0])
    >>> dgl.ops.gsddmm(g, "sub", x, x, "v", "u")
    tensor([4., 3.])
    """
    check_choice(op, _SDDMM_OPS, "op", "gsddmm")
    check_choice(lhs_target, TARGETS, "lhs_target", "gsddmm")
    check_choice(rhs_target, TARGETS, "rhs_target", "gsddmm")
    relation = relation_of(g, "gsddmm")
    if op == "copy_rhs":
        return edge_messages(relation, "copy", rhs_data, rhs_target, may_defer=True)
    return edge_messages(
        relation,
        op.removesuffix("_lhs"),
        lhs_data,
        lhs_target,
        rhs_data,
        rhs_target,
        may_defer=True,
    )
