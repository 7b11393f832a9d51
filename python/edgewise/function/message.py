"""Built-in message functions. Features of different shapes broadcast against each other."""

from operator import add, mul, sub, truediv
from typing import Protocol

from edgewise._deprecation import removed
from edgewise.function.builtin import MessageFunction

_OWNERS = {"u": "source node", "v": "destination node", "e": "edge"}
_RESULTS = {
    "add": "sum",
    "sub": "difference",
    "mul": "product",
    "div": "quotient",
    "dot": "dot product",
}
_DOCSTRING = """Send the {result} of a feature of the {lhs} and one of the {rhs}.

Args:
    lhs_field: The name of the {lhs}'s feature.
    rhs_field: The name of the {rhs}'s feature. The two shapes broadcast.
    out: The name of the message.

Returns:
    A message function for `update_all`, `apply_edges` and their kin.

>>> g = dgl.graph(([0], [1]))
>>> g.ndata["x"], g.edata["x"] = torch.tensor([[8.0], [2.0]]), torch.tensor([[4.0]])
>>> g.apply_edges(fn.{name}("x", "x", "m"))
>>> g.edata["m"].item()
{value}
"""
_EXAMPLE = {"u": 8.0, "v": 2.0, "e": 4.0}
_BY_HAND = {"add": add, "sub": sub, "mul": mul, "div": truediv, "dot": mul}


def copy_u(u: str, out: str) -> MessageFunction:
    """Send a feature of the source node as the message.

    Args:
        u: The name of the feature.
        out: The name of the message.

    Returns:
        A message function for `update_all`, `apply_edges` and their kin.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 5.0])
    >>> g.update_all(fn.copy_u("x", "m"), fn.sum("m", "y"))
    >>> g.ndata["y"]
    tensor([0., 0., 3.])
    """
    return MessageFunction("copy", "u", u, "e", None, out)


def copy_e(e: str, out: str) -> MessageFunction:
    """Send a feature of the edge as the message.

    Args:
        e: The name of the feature.
        out: The name of the message.

    Returns:
        A message function for `update_all`, `apply_edges` and their kin.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> g.edata["w"] = torch.tensor([0.5, 2.0])
    >>> g.update_all(fn.copy_e("w", "m"), fn.sum("m", "y"))
    >>> g.ndata["y"]
    tensor([0.0000, 0.0000, 2.5000])
    """
    return MessageFunction("copy", "e", e, "v", None, out)


class _Binary(Protocol):
    def __call__(self, lhs_field: str, rhs_field: str, out: str) -> MessageFunction: ...


def _binary(name: str) -> _Binary:
    lhs, combine, rhs = name.split("_")

    def message(lhs_field: str, rhs_field: str, out: str) -> MessageFunction:
        return MessageFunction(combine, lhs, lhs_field, rhs, rhs_field, out)

    message.__name__ = message.__qualname__ = name
    message.__doc__ = _DOCSTRING.format(
        name=name,
        result=_RESULTS[combine],
        lhs=_OWNERS[lhs],
        rhs=_OWNERS[rhs],
        value=_BY_HAND[combine](_EXAMPLE[lhs], _EXAMPLE[rhs]),
    )
    return message


u_add_v = _binary("u_add_v")
u_sub_v = _binary("u_sub_v")
u_mul_v = _binary("u_mul_v")
u_div_v = _binary("u_div_v")
u_dot_v = _binary("u_dot_v")
u_add_e = _binary("u_add_e")
u_sub_e = _binary("u_sub_e")
u_mul_e = _binary("u_mul_e")
u_div_e = _binary("u_div_e")
u_dot_e = _binary("u_dot_e")
v_add_u = _binary("v_add_u")
v_sub_u = _binary("v_sub_u")
v_mul_u = _binary("v_mul_u")
v_div_u = _binary("v_div_u")
v_dot_u = _binary("v_dot_u")
v_add_e = _binary("v_add_e")
v_sub_e = _binary("v_sub_e")
v_mul_e = _binary("v_mul_e")
v_div_e = _binary("v_div_e")
v_dot_e = _binary("v_dot_e")
e_add_u = _binary("e_add_u")
e_sub_u = _binary("e_sub_u")
e_mul_u = _binary("e_mul_u")
e_div_u = _binary("e_div_u")
e_dot_u = _binary("e_dot_u")
e_add_v = _binary("e_add_v")
e_sub_v = _binary("e_sub_v")
e_mul_v = _binary("e_mul_v")
e_div_v = _binary("e_div_v")
e_dot_v = _binary("e_dot_v")


@removed("Use fn.copy_u.")
def copy_src(src: str, out: str) -> MessageFunction:
    """The old name of `copy_u`.

    Args:
        src: The name of the source node's feature.
        out: The name of the message.

    Returns:
        A message function for `update_all`, `apply_edges` and their kin.

    >>> message = fn.copy_src("x", "m")
    """
    return copy_u(src, out)


@removed("Use fn.copy_e.")
def copy_edge(edge: str, out: str) -> MessageFunction:
    """The old name of `copy_e`.

    Args:
        edge: The name of the edge's feature.
        out: The name of the message.

    Returns:
        A message function for `update_all`, `apply_edges` and their kin.

    >>> message = fn.copy_edge("w", "m")
    """
    return copy_e(edge, out)


@removed("Use fn.u_mul_e.")
def src_mul_edge(src: str, edge: str, out: str) -> MessageFunction:
    """The old name of `u_mul_e`.

    Args:
        src: The name of the source node's feature.
        edge: The name of the edge's feature.
        out: The name of the message.

    Returns:
        A message function for `update_all`, `apply_edges` and their kin.

    >>> message = fn.src_mul_edge("x", "w", "m")
    """
    return u_mul_e(src, edge, out)
