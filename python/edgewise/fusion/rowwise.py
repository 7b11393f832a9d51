"""The table of torch's calls that treat each row on its own, without chance or side effects.

Such a call gives the same rows whether it runs before a gather or after it. A call that is not
in the table, or whose arguments look across rows, is not known to do so.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise.fusion.calls import Call, spellings


class Rowed(NamedTuple):
    """The operands of a call that have rows, and how many leading dimensions count the rows."""

    tensors: Sequence[Tensor]
    lead: int = 1

    def has(self, value: object) -> bool:
        return any(value is tensor for tensor in self.tensors)

    def is_inner(self, dims: object, ndim: int) -> bool:
        """Whether `dims` names one or more of `ndim` dimensions, all within a row."""
        each = dims if isinstance(dims, (list, tuple)) else [dims]
        return len(each) > 0 and all(
            type(dim) is int and -ndim <= dim < ndim and dim % ndim >= self.lead for dim in each
        )


Check = Callable[[Call, Rowed], bool]


def for_any_rows(call: Call, rowed: Rowed) -> Call | None:
    """The call in a form that suits any number of rows, or None unless it is row-wise."""
    check = _CHECKS.get(call.name)
    if check is None or not call.args or has_effects(call) or not check(call, rowed):
        return None
    if call.name in ("view", "reshape", "expand"):
        return call._replace(args=(call.args[0], [-1, *new_sizes(call)[1:]]))
    return call


def has_effects(call: Call) -> bool:
    """Whether a call that is in the table writes to an operand, or draws random numbers."""
    if call.kwargs.get("out") is not None:
        return True
    if call.name == "dropout":
        is_training = call.argument(2, "training", "train", default=True)
        return bool(is_training and call.argument(1, "p", default=0.5) != 0)
    if call.name == "batch_norm":
        is_functional = call.func is torch.nn.functional.batch_norm
        return not is_functional or bool(call.argument(5, "training"))
    return bool(call.kwargs.get("inplace"))


def _elementwise(call: Call, rowed: Rowed) -> bool:
    """The operands with rows line up, and all others are the same for every row."""
    operands = call.operands(Tensor)
    ndim = max(operand.ndim for operand in operands)
    for operand in operands:
        if rowed.has(operand):
            if operand.ndim != ndim:
                return False
        elif any(size != 1 for size in operand.shape[: max(rowed.lead + operand.ndim - ndim, 0)]):
            return False
    # With one argument, `where` lists the positions of true values.
    return call.name != "where" or len(call.args) + len(call.kwargs) == 3


def _first_alone(call: Call, rowed: Rowed) -> bool:
    """Only the first argument has rows. The others are options or weights."""
    return (
        len(rowed.tensors) == 1
        and call.args[0] is rowed.tensors[0]
        and not any(rowed.has(other) for other in (*call.args[1:], *call.kwargs.values()))
    )


def _along(position: int, name: str = "dim", default: int | None = None, new: int = 0) -> Check:
    """For a call that works along the dimensions in one argument, after adding `new` ones."""

    def check(call: Call, rowed: Rowed) -> bool:
        dims = call.argument(position, name, "axis", default=default)
        return _first_alone(call, rowed) and rowed.is_inner(dims, call.args[0].ndim + new)

    return check


def _on_last(count: Callable[[Call], int]) -> Check:
    """For a call that works on the last `count(call)` dimensions."""
    return lambda call, rowed: (
        _first_alone(call, rowed) and call.args[0].ndim - count(call) >= rowed.lead
    )


def _normalized_dims(call: Call) -> int:
    shape = call.argument(1, "normalized_shape")
    return len(shape) if isinstance(shape, (list, tuple)) else 1


def _per_channel(call: Call, rowed: Rowed) -> bool:
    return rowed.lead == 1 and _first_alone(call, rowed)


def _extreme(call: Call, rowed: Rowed) -> bool:
    is_binary = isinstance(call.argument(1, "other"), Tensor)
    return _elementwise(call, rowed) if is_binary else _along(1)(call, rowed)


def _squeeze(call: Call, rowed: Rowed) -> bool:
    if len(call.args) == 1 and not call.kwargs:
        return rowed.lead == 1 and len(call.args[0]) != 1
    return len(call.args) <= 2 and _along(1)(call, rowed)


def _transpose(call: Call, rowed: Rowed) -> bool:
    return _along(1, "dim0")(call, rowed) and _along(2, "dim1")(call, rowed)


def _integers(call: Call) -> list[int]:
    """The integers after the first argument, given singly or as a sequence; or else none."""
    given = call.args[1:]
    if len(given) == 1 and isinstance(given[0], (list, tuple)):
        given = tuple(given[0])
    return list(given) if not call.kwargs and all(type(each) is int for each in given) else []


def _permute(call: Call, rowed: Rowed) -> bool:
    return _integers(call)[: rowed.lead] == list(range(rowed.lead))


def new_sizes(call: Call) -> list[int]:
    """The sizes that a call of `view`, `reshape` or `expand` asks for, or none."""
    sizes = _integers(call)
    if call.name != "expand" and sizes.count(-1) == 1 and 0 not in sizes:
        sizes[sizes.index(-1)] = call.args[0].numel() // -math.prod(sizes)
    return sizes


def _reshape(call: Call, rowed: Rowed) -> bool:
    sizes, shape = new_sizes(call), list(call.args[0].shape)
    is_whole = math.prod(sizes) == math.prod(shape) > 0 and min(sizes, default=0) > 0
    return is_whole and sizes[: rowed.lead] == shape[: rowed.lead]


def _expand(call: Call, rowed: Rowed) -> bool:
    sizes, shape = _integers(call), call.args[0].shape
    return len(sizes) == len(shape) and all(sizes[i] in (-1, shape[i]) for i in range(rowed.lead))


def _repeat(call: Call, rowed: Rowed) -> bool:
    times = _integers(call)
    return len(times) == call.args[0].ndim and times[: rowed.lead] == [1] * rowed.lead


def _index(call: Call, rowed: Rowed) -> bool:
    """Slices, integers and new dimensions, after the dimensions of the rows are taken whole."""
    tensor, key = call.args
    key = list(key) if type(key) is tuple else [key]
    if not all(each is None or each is ... or type(each) in (int, slice) for each in key):
        return False
    if ... in key:
        named = sum(each is not None and each is not ... for each in key)
        key[key.index(...) : key.index(...) + 1] = [slice(None)] * (tensor.ndim - named)
    return all(each == slice(None) for each in key[: rowed.lead])


def _join(call: Call, rowed: Rowed) -> bool:
    parts = call.args[0]
    if not isinstance(parts, (list, tuple)) or not all(map(rowed.has, parts)):
        return False
    ndim = parts[0].ndim + (call.name == "stack")
    return rowed.is_inner(joined_dim(call), ndim)


def joined_dim(call: Call) -> Any:
    """The dimension along which a call of `cat` or its like joins tensors of 2 or more."""
    return 1 if call.name in ("hstack", "column_stack") else call.argument(1, "dim", "axis")


def _matmul(call: Call, rowed: Rowed) -> bool:
    """By a weight on the right, or between matrices that lie within the rows."""
    if len(call.args) != 2 or not all(isinstance(each, Tensor) for each in call.args):
        return False
    left, right = call.args
    if not rowed.has(right):
        return right.ndim <= 2 and left.ndim > rowed.lead
    is_batch = left.ndim == right.ndim if rowed.has(left) else left.ndim <= 2
    return is_batch and right.ndim >= rowed.lead + 2


def einsum_parts(call: Call) -> tuple[list[str], str, Sequence[Tensor]] | None:
    """The subscripts of each operand and of the result, and the operands, if all are spelt out."""
    equation, *operands = call.args
    if len(operands) == 1 and isinstance(operands[0], (list, tuple)):
        operands = list(operands[0])
    if not isinstance(equation, str) or equation.count("->") != 1 or "." in equation:
        return None
    inputs, output = equation.replace(" ", "").split("->")
    subscripts = inputs.split(",")
    return (subscripts, output, operands) if len(subscripts) == len(operands) else None


def _einsum(call: Call, rowed: Rowed) -> bool:
    if (parts := einsum_parts(call)) is None or len(parts[1]) < rowed.lead:
        return False
    subscripts, output, operands = parts
    rows = output[: rowed.lead]
    return all(
        (own.startswith(rows) and not set(rows) & set(own[rowed.lead :]))
        if rowed.has(operand)
        else not set(rows) & set(own)
        for own, operand in zip(subscripts, operands, strict=True)
    )


def _cosine(call: Call, rowed: Rowed) -> bool:
    dim = call.argument(2, "dim", default=1)
    return _elementwise(call, rowed) and rowed.is_inner(dim, rowed.tensors[0].ndim)


def _cast(call: Call, rowed: Rowed) -> bool:
    """`to` and `type_as`, unless they change the device."""
    options = [*call.args[1:], *call.kwargs.values()]
    devices = [each.device if isinstance(each, Tensor) else each for each in options]
    return rowed.has(call.args[0]) and all(
        isinstance(each, torch.dtype) or each == call.args[0].device for each in devices
    )


ARITHMETIC = {
    "add": "add __add__ __radd__",
    "sub": "sub subtract __sub__ __rsub__",
    "mul": "mul multiply __mul__ __rmul__",
    "div": "div divide true_divide __truediv__ __rtruediv__ __rdiv__",
}
SUMS = frozenset(f"{ARITHMETIC['add']} {ARITHMETIC['sub']}".split())
JOINS = "cat concat concatenate hstack column_stack"
PRODUCTS = "matmul mm bmm __matmul__"
# A matrix among their operands is a weight, even if it happens to have a row for each edge.
WEIGHTED = frozenset(f"linear layer_norm rms_norm batch_norm prelu {PRODUCTS}".split())
# Their results may share memory with their first argument.
VIEWS = """view reshape flatten unflatten squeeze unsqueeze expand transpose permute select narrow
    split chunk unbind __getitem__"""

_ELEMENTWISE = """neg __neg__ abs __abs__ sign reciprocal square sqrt rsqrt pow __pow__ __rpow__ exp
    expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh erf sigmoid
    logsigmoid relu relu6 leaky_relu elu selu celu gelu silu mish softplus softsign hardtanh
    hardsigmoid hardswish tanhshrink clamp clip clamp_min clamp_max maximum minimum nan_to_num lerp
    addcmul where masked_fill eq ne lt le gt ge __eq__ __ne__ __lt__ __le__ __gt__ __ge__ __and__
    __or__ __invert__ isnan isinf isfinite float double half bfloat16 clone contiguous dropout"""

_TABLE: dict[str, Check] = {
    " ".join([_ELEMENTWISE, *ARITHMETIC.values()]): _elementwise,
    "to type_as": _cast,
    "sum mean prod amax amin var std logsumexp softmax log_softmax cumsum": _along(1),
    "select narrow unflatten": _along(1),
    "unbind": _along(1, default=0),
    "flatten": _along(1, "start_dim"),
    "unsqueeze": _along(1, new=1),
    "glu": _along(1, default=-1),
    "norm vector_norm split chunk": _along(2),
    "normalize": _along(2, default=1),
    "max min": _extreme,
    "linear": _on_last(lambda _: 1),
    "layer_norm rms_norm": _on_last(_normalized_dims),
    "batch_norm prelu": _per_channel,
    "squeeze": _squeeze,
    "transpose": _transpose,
    "permute": _permute,
    "view reshape": _reshape,
    "expand": _expand,
    "repeat": _repeat,
    "__getitem__": _index,
    f"{JOINS} stack": _join,
    PRODUCTS: _matmul,
    "einsum": _einsum,
    "cosine_similarity": _cosine,
}
_CHECKS = {name: check for names, check in _TABLE.items() for name in names.split()}

NAMES = spellings(_CHECKS)
"""The name in the table of each function and method that it covers."""
OPERATORS = [name for name in _CHECKS if name.startswith("__")]
BROADCASTING = frozenset(
    name for name, check in _CHECKS.items() if check in (_elementwise, _extreme, _cosine)
)
