"""gspmm and gsddmm under the name of each case, such as `u_mul_e_sum` and `u_dot_v`."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from torch import Tensor

from edgewise.ops.arguments import Graph, relation_of
from edgewise.ops.message import edge_messages, reduce_messages

_Function = TypeVar("_Function", bound=Callable[..., Tensor])
_ROWS = {"u": "source node", "v": "destination node", "e": "edge"}
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "dot": "·"}
_REDUCERS = {"sum": "sum", "mean": "mean", "max": "maximum", "min": "minimum"}
_DOCSTRING = """{summary} e from a node u to a node v.

It is a case of `{general}`, which says how shapes broadcast.

Args:
    g: A graph with one relation.
{operands}

Returns:
    A row for each {result}.

>>> g, rows = dgl.graph(([0, 1, 2], [1, 2, 0])), torch.ones(3, 4)
>>> dgl.ops.{call}.shape
torch.Size([3, {width}])
"""


class _Unary(Protocol):
    def __call__(self, g: Graph, x: Tensor) -> Tensor: ...


class _Binary(Protocol):
    def __call__(self, g: Graph, x: Tensor, y: Tensor) -> Tensor: ...


def _run(name: str, g: Graph, x: Tensor, y: Tensor | None) -> Tensor:
    words = name.split("_")
    if words[0] == "copy":
        words = [words[1], "copy", "e", *words[2:]]
    lhs_target, combine, rhs_target = words[:3]
    relation = relation_of(g, name)
    if len(words) == 3:
        return edge_messages(relation, combine, x, lhs_target, y, rhs_target, name, may_defer=True)
    return reduce_messages(relation, combine, words[3], x, lhs_target, y, rhs_target, name)


def _named(function: _Function, name: str, operands: str) -> _Function:
    words = name.split("_")
    ends = [word for word in words if word in _ROWS]
    rows = [f"x[{ends[0]}]", *(f"y[{end}]" for end in ends[1:])]
    message = f" {_SIGNS.get(words[1])} ".join(rows)
    if words[-1] in _REDUCERS:
        summary = f"For each node v, the {_REDUCERS[words[-1]]} of `{message}` over its edges"
        result, general = "destination node. A node without edges gets 0", "gspmm"
    else:
        summary, result, general = f"`{message}` for each edge", "edge", "gsddmm"
    given = zip(operands, ends, strict=True)
    function.__name__ = function.__qualname__ = name
    function.__doc__ = _DOCSTRING.format(
        summary=summary,
        general=general,
        operands="\n".join(f"    {x}: A row for each {_ROWS[end]}." for x, end in given),
        result=result,
        call=", ".join([f"{name}(g", *["rows"] * len(ends)]) + ")",
        width=1 if "dot" in words else 4,
    )
    return function


def _unary(name: str) -> _Unary:
    def op(g: Graph, x: Tensor) -> Tensor:
        return _run(name, g, x, None)

    return _named(op, name, "x")


def _binary(name: str) -> _Binary:
    def op(g: Graph, x: Tensor, y: Tensor) -> Tensor:
        return _run(name, g, x, y)

    return _named(op, name, "xy")


# Spelled out, so that editors and type checkers see them.
copy_u = _unary("copy_u")
copy_v = _unary("copy_v")
copy_e = _unary("copy_e")
copy_u_sum = _unary("copy_u_sum")
copy_u_mean = _unary("copy_u_mean")
copy_u_max = _unary("copy_u_max")
copy_u_min = _unary("copy_u_min")
copy_e_sum = _unary("copy_e_sum")
copy_e_mean = _unary("copy_e_mean")
copy_e_max = _unary("copy_e_max")
copy_e_min = _unary("copy_e_min")

u_add_e_sum = _binary("u_add_e_sum")
u_add_e_mean = _binary("u_add_e_mean")
u_add_e_max = _binary("u_add_e_max")
u_add_e_min = _binary("u_add_e_min")
u_sub_e_sum = _binary("u_sub_e_sum")
u_sub_e_mean = _binary("u_sub_e_mean")
u_sub_e_max = _binary("u_sub_e_max")
u_sub_e_min = _binary("u_sub_e_min")
u_mul_e_sum = _binary("u_mul_e_sum")
u_mul_e_mean = _binary("u_mul_e_mean")
u_mul_e_max = _binary("u_mul_e_max")
u_mul_e_min = _binary("u_mul_e_min")
u_div_e_sum = _binary("u_div_e_sum")
u_div_e_mean = _binary("u_div_e_mean")
u_div_e_max = _binary("u_div_e_max")
u_div_e_min = _binary("u_div_e_min")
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
