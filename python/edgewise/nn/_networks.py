"""A small network that a layer owns or was given, and that runs on each row."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn

from edgewise._kernels.backend import core
from edgewise._kernels.linear import apply_linear, is_large_product
from edgewise._kernels.perceptron import LEAKY_RELU, NONE, RELU, SILU, Activation, perceptron
from edgewise._kernels.torch_private import is_compiled, is_plain
from edgewise.nn._dropout import dropped
from edgewise.nn._stock import is_stock

# With less, our checks cost more than the kernels save.
_LEAST_ROWS = 1 << 8
_LEAST_ELEMENTS = 1 << 14
_NO_ACTIVATION = Activation(NONE)
_KINDS: dict[type, int] = {nn.ReLU: RELU, nn.LeakyReLU: LEAKY_RELU, nn.SiLU: SILU}


def apply_network(network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`network(x)`, where our kernels may run the stock parts of a stack."""
    if not (is_plain() and _is_matrix(x) and x.is_cpu):
        return network(x)
    rows, size = x.shape
    is_worth_a_stack = rows >= _LEAST_ROWS and rows * size >= _LEAST_ELEMENTS
    if (is_worth_a_stack and core.suits_linear(size, size)) or is_large_product(rows, size, size):
        return _in_turn([network], x)
    return network(x)


def _in_turn(parts: Sequence[Any], x: Tensor) -> Tensor:
    done = 0
    while done < len(parts):
        part, count = parts[done], 1
        if not _is_matrix(x):
            x = part(x)
        elif _is_untouched(part, nn.Sequential):
            x = _in_turn(list(part), x)
        elif _is_untouched(part, nn.Linear):
            x, count = _from_linear_on(parts[done:], x)
        else:
            x = dropped(part, x)
        done += count
    return x


def _from_linear_on(parts: Sequence[Any], x: Tensor) -> tuple[Tensor, int]:
    """Runs the first part, and any linear maps and activations after it. Says how many ran."""
    parameters: list[Tensor] = []
    activations: list[Activation] = []
    count = 0
    for part in parts:
        is_linear = count == 0 or _is_untouched(part, nn.Linear)
        if is_linear and core.suits_linear(part.in_features, part.out_features):
            parameters += part.weight, part.bias
            activations.append(_NO_ACTIVATION)
        elif activations[-1:] == [_NO_ACTIVATION] and (activation := _activation_of(part)):
            activations[-1] = activation
        else:
            break
        count += 1
    if count > 1 and (out := perceptron(x, parameters, activations)) is not None:
        return out, count
    return apply_linear(parts[0], x), 1


def _activation_of(part: Any) -> Activation | None:
    kind = _KINDS.get(type(part))
    if kind is None or not _is_untouched(part, type(part)):
        return None
    return Activation(kind, part.negative_slope if kind == LEAKY_RELU else 0.0)


def _is_untouched(part: Any, kind: type[nn.Module]) -> bool:
    return is_stock(part, kind) and not is_compiled(part)


def _is_matrix(x: object) -> bool:
    return type(x) is Tensor and x.ndim == 2
