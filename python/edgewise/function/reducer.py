"""Built-in reduce functions. A node without messages gets 0."""

from edgewise.function.builtin import ReduceFunction


def sum(msg: str, out: str) -> ReduceFunction:
    """Add up the messages `msg` into the node feature `out`."""
    return ReduceFunction("sum", msg, out)


def mean(msg: str, out: str) -> ReduceFunction:
    """Average the messages `msg` into the node feature `out`."""
    return ReduceFunction("mean", msg, out)


def max(msg: str, out: str) -> ReduceFunction:
    """Put the elementwise maximum of the messages `msg` into the node feature `out`."""
    return ReduceFunction("max", msg, out)


def min(msg: str, out: str) -> ReduceFunction:
    """Put the elementwise minimum of the messages `msg` into the node feature `out`."""
    return ReduceFunction("min", msg, out)
