"""Whether a part of a layer is still what the layer was made with.

A fast path does the work of some submodules and methods without calling them. That is right only
while nobody has replaced, subclassed, patched or hooked them.
"""

from collections.abc import Callable
from types import MethodType
from typing import TypeGuard, TypeVar

from torch import Tensor, nn

from edgewise._kernels.torch_private import is_tracing, runs_forward_alone

_Function = TypeVar("_Function", bound=Callable[..., object])
_Module = TypeVar("_Module", bound=nn.Module)

# The functions themselves, so that one that is assigned to a class later is noticed too.
_STOCK: list[object] = [
    kind.forward
    for kind in (nn.Dropout, nn.Embedding, nn.LeakyReLU, nn.Linear, nn.ReLU, nn.Sequential, nn.SiLU)
]
_PLAIN_WEIGHTS = (Tensor, nn.Parameter)


def stock(function: _Function) -> _Function:
    """Marks a function or method whose work a fast path may do in its place."""
    _STOCK.append(function)
    return function


def is_stock_method(module: nn.Module, name: str) -> bool:
    """Whether the module's method of this name is one that `stock` marked."""
    method = getattr(module, name)
    if isinstance(method, MethodType) and method.__self__ is module:
        for function in _STOCK:  # The compiler of older torch cannot trace `in` or `any` here.
            if method.__func__ is function:
                return True
    return False


def is_stock(module: object, kind: type[_Module]) -> TypeGuard[_Module]:
    """Whether calling the module would run the original `kind.forward`, and nothing else."""
    return type(module) is kind and kind.forward in _STOCK and runs_forward_alone(module)


def is_stock_linear(module: object) -> TypeGuard[nn.Linear]:
    """Whether the module is a linear map whose weight may be sliced and used elsewhere."""
    # Some quantizers keep the module, and give it a weight of their own tensor class. So do
    # torch's tracers.
    return is_stock(module, nn.Linear) and (is_tracing() or type(module.weight) in _PLAIN_WEIGHTS)
