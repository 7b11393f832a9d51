"""Built-in reduce functions. A node without messages gets 0."""

from edgewise.function.builtin import ReduceFunction


def sum(msg: str, out: str) -> ReduceFunction:
    """Add up the messages `msg` into the node feature `out`.

    Args:
        msg: The name of the messages.
        out: The name of the node feature that gets the result. A node without messages gets 0.

    Returns:
        A reduce function for `update_all` and its kin.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 5.0])
    >>> g.update_all(fn.copy_u("x", "m"), fn.sum("m", "y"))
    >>> g.ndata["y"]
    tensor([0., 0., 3.])
    """
    return ReduceFunction("sum", msg, out)


def mean(msg: str, out: str) -> ReduceFunction:
    """Average the messages `msg` into the node feature `out`.

    Args:
        msg: The name of the messages.
        out: The name of the node feature that gets the result. A node without messages gets 0.

    Returns:
        A reduce function for `update_all` and its kin.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 5.0])
    >>> g.update_all(fn.copy_u("x", "m"), fn.mean("m", "y"))
    >>> g.ndata["y"]
    tensor([0.0000, 0.0000, 1.5000])
    """
    return ReduceFunction("mean", msg, out)


def max(msg: str, out: str) -> ReduceFunction:
    """Put the elementwise maximum of the messages `msg` into the node feature `out`.

    Args:
        msg: The name of the messages.
        out: The name of the node feature that gets the result. A node without messages gets 0.

    Returns:
        A reduce function for `update_all` and its kin.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 5.0])
    >>> g.update_all(fn.copy_u("x", "m"), fn.max("m", "y"))
    >>> g.ndata["y"]
    tensor([0., 0., 2.])
    """
    return ReduceFunction("max", msg, out)


def min(msg: str, out: str) -> ReduceFunction:
    """Put the elementwise minimum of the messages `msg` into the node feature `out`.

    Args:
        msg: The name of the messages.
        out: The name of the node feature that gets the result. A node without messages gets 0.

    Returns:
        A reduce function for `update_all` and its kin.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 5.0])
    >>> g.update_all(fn.copy_u("x", "m"), fn.min("m", "y"))
    >>> g.ndata["y"]
    tensor([0., 0., 1.])
    """
    return ReduceFunction("min", msg, out)
