"""`linear` as a torch op, so that a recorded program multiplies large inputs as eager mode does.

Only a running program knows whether its input is large. Wherever derivatives are wanted, the op
is replaced with what it stands for, so it needs no rules of its own.
"""

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.backend import core
from edgewise._kernels.linear import linear, linear_in_torch
from edgewise._kernels.op import TAGS, wants_derivative
from edgewise._kernels.recorded import PLAIN_FORMS


def _below_autograd(x: Tensor, weight: Tensor, addend: Tensor | None) -> Tensor:
    if private.is_plain(x, weight, addend):
        return linear(x, weight, addend)
    return linear_in_torch(x, weight, addend)


def _above_autograd(x: Tensor, weight: Tensor, addend: Tensor | None) -> Tensor:
    if private.is_plain(x, weight, addend):
        return linear(x, weight, addend)  # which saves a second trip through torch
    if wants_derivative(x, weight, addend) or private.is_onnx_exporting():
        return linear_in_torch(x, weight, addend)
    return private.call_below_autograd(_OP, x, weight, addend)


_library = torch.library.Library("edgewise", "FRAGMENT")
_library.define(core.op_schema("linear"), tags=TAGS)
_library.impl("linear", _below_autograd, "CompositeExplicitAutograd")
_library.impl("linear", linear_in_torch, "Meta")
_library.impl("linear", _above_autograd, "Autograd")
_library.impl("linear", linear_in_torch, "FuncTorchBatched")
_OP = torch.ops.edgewise.linear.default
PLAIN_FORMS[_OP] = linear_in_torch
