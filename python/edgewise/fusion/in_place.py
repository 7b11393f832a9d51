"""A write in place to a deferred tensor, as in `m += x` or `ReLU(inplace=True)`.

If nothing shares the tensor, the call is rewritten as one that makes a new tensor, and the
program's object then becomes that one.
"""

from __future__ import annotations

from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise.fusion import rowwise
from edgewise.fusion.calls import Call
from edgewise.fusion.deferred import Deferred, expression_of, take_over
from edgewise.fusion.rewriting import rewritten

_METHODS = {
    getattr(Tensor, f"{name}_"): name
    for name in rowwise.BROADCASTING
    if hasattr(Tensor, f"{name}_") and hasattr(Tensor, name)
}


def written(call: Call) -> Tensor | None:
    """The call's first argument with its new value, or None if it has to be stored for the call."""
    tensor = call.args[0] if call.args else None
    if not isinstance(tensor, Deferred) or (copying := _copying(call)) is None:
        return None
    if not _is_alone(tensor):
        return None
    result = rewritten(copying)
    if result is tensor:
        return tensor
    with private.without_overrides():
        if not isinstance(result, Tensor):
            return None
        is_alike = (result.shape, result.dtype) == (tensor.shape, tensor.dtype)
        return tensor if is_alike and take_over(tensor, result) else None


def _copying(call: Call) -> Call | None:
    """The same call, but for leaving its operand alone."""
    if call.func in _METHODS:
        name = _METHODS[call.func]
        return Call(name, getattr(Tensor, name), call.args, call.kwargs)
    if call.func in rowwise.NAMES and call.kwargs.get("inplace") is True:
        return call._replace(kwargs={**call.kwargs, "inplace": False})
    return None


def _is_alone(tensor: Deferred) -> bool:
    """Whether the write would reach no other tensor, and nobody has asked for a gradient."""
    watch = tensor.memory.watch
    # Under a checkpoint this must not depend on who holds the tensor, which may change.
    if private.has_saved_tensor_hooks() or not expression_of(tensor, tensor.memory.relation):
        return False
    with private.without_overrides():
        is_view = tensor.expression is not tensor.memory.expression or len(watch.tensors()) > 1
        return not (is_view or watch.is_asked_for) and private.is_held_by_python_alone(tensor)
