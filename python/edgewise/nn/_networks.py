"""A small network that a layer owns or was given, and that runs on each row."""

from collections.abc import Callable

from torch import Tensor, nn

from edgewise._kernels.linear import apply_linear, is_large_product
from edgewise._kernels.torch_private import calls_forward_alone, is_plain
from edgewise.nn._dropout import dropped
from edgewise.nn._stock import is_stock


def apply_network(network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`network(x)`, where our kernels may run the stock linear maps and dropouts of a stack."""
    if not (is_plain() and type(x) is Tensor and x.ndim == 2):
        return network(x)
    rows, size = x.shape
    return _by_parts(network, x) if is_large_product(rows, size, size) and x.is_cpu else network(x)


def _by_parts(network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if not (isinstance(network, nn.Module) and type(x) is Tensor and calls_forward_alone(network)):
        return network(x)
    if is_stock(network, nn.Sequential):
        for part in network:
            x = _by_parts(part, x)
        return x
    return apply_linear(network, x) if is_stock(network, nn.Linear) else dropped(network, x)
