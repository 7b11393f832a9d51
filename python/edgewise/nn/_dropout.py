"""A layer's own dropout."""

from collections.abc import Callable

from torch import Tensor, nn

from edgewise._kernels.dropout import dropout
from edgewise._kernels.torch_private import is_tracing
from edgewise.fusion.stand_in import stored
from edgewise.nn._stock import is_stock

_TORCHS = nn.functional.dropout


def dropped(module: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`module(x)`, by the faster kernel if it is a stock `nn.Dropout`."""
    is_ours = type(module) is nn.Dropout and nn.functional.dropout is _TORCHS and not is_tracing()
    if not (is_ours and is_stock(module, nn.Dropout)):
        return module(x)
    if not (module.training and module.p):
        return x if type(x) is Tensor and 0 <= module.p <= 1 else module(x)
    out = None if module.inplace else dropout(stored(x, "dropout"), module.p)
    return module(x) if out is None else out


def does_nothing(module: object) -> bool:
    """Whether the module is a stock `nn.Dropout` that would return its input."""
    return is_stock(module, nn.Dropout) and not (module.training and module.p)
