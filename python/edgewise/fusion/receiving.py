"""What happens when a torch function or method is called with a deferred tensor."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import get_gradient_edge

from edgewise._kernels import torch_private as private
from edgewise.fusion import checkpoints, rowwise
from edgewise.fusion.calls import Call
from edgewise.fusion.deferred import Deferred, changing, join, make_ordinary, ordinary_view, store
from edgewise.fusion.dropouts import faster_dropout
from edgewise.fusion.ends import Ends
from edgewise.fusion.followed import Followed, follow
from edgewise.fusion.in_place import written
from edgewise.fusion.rewriting import rewritten
from edgewise.fusion.stand_in import QUESTIONS, concerns_the_object, is_making_a_parameter, stored

_GRAD_FN: Any = Tensor.grad_fn
_ASKS_FOR_GRADIENT = (Tensor.register_hook, Tensor.retain_grad, _GRAD_FN.__get__)
_DIFFERENTIATES = (torch.autograd.grad, torch.autograd.backward, Tensor.backward)


def receive(call: Call, types: Sequence[type]) -> object:
    """The result of the call, whose tensors are of these `types`."""
    func = call.func
    if func in QUESTIONS or func in _ASKS_FOR_GRADIENT:
        if func in _ASKS_FOR_GRADIENT:
            call.args[0].memory.watch.is_asked_for = True
        elif private.has_saved_tensor_hooks():
            _settle(call.operands(Deferred))
        with private.without_overrides():
            return call.run()
    call = call._replace(name=rowwise.NAMES.get(func, call.name))
    if func in _DIFFERENTIATES:
        return _differentiate(call)
    if any(issubclass(kind, Followed) for kind in types):
        return Followed.from_python(call, types)
    if any(issubclass(kind, Ends) for kind in types) and call.name in (
        "__getitem__",
        "index_select",
    ):
        return call.replaced(Deferred, lambda operand: stored(operand, call.name)).run()
    is_ours = all(kind in (Deferred, Tensor) for kind in types)
    is_known = is_ours and func in rowwise.NAMES
    with changing:
        result: object = written(call) if is_ours else None
        result = rewritten(call) if is_known and result is None else result
    return _on_stored(call, is_known) if result is None else result


def _settle(tensors: Sequence[Deferred]) -> None:
    """What comes into a checkpoint must not be of another class when its function runs again."""
    run = checkpoints.current_run()
    for tensor in tensors:
        if run is not checkpoints.UNKNOWN and tensor.memory.run is not run:
            stored(tensor, "a checkpoint")


def _on_stored(call: Call, is_known: bool) -> object:
    """Runs the call as it is. An unknown one gets ordinary views of what remains of this class."""
    with changing, private.without_overrides():
        operands = call.operands(Deferred)
        for operand in operands:
            store(operand, call.name)
        lasting = [operand for operand in operands if not make_ordinary(operand)]
    if operands and not lasting and (out := faster_dropout(call)) is not None:
        return out
    if is_known and operands and not lasting and call.name in ("silu", "layer_norm", "linear"):
        follow(operands[0])
        return call.run()
    with private.without_overrides():
        if is_known or (lasting and concerns_the_object(call.name)):
            with private.without_dispatch():
                return call.run()
        if lasting and call.name == "__deepcopy__" and lasting[0].is_leaf:
            return copy.deepcopy(lasting[0].data.requires_grad_(lasting[0].requires_grad))
        if lasting and call.func is Tensor.detach and is_making_a_parameter():
            with private.without_dispatch():
                return join(Tensor.as_subclass(call.run(), Deferred), lasting[0], None)
        views = {id(operand): ordinary_view(operand) for operand in lasting}
    result = call.replaced(Deferred, lambda operand: views[id(operand)]).run()
    return next((each for each in lasting if views[id(each)] is result), result)


def _differentiate(call: Call) -> object:
    """`backward` or `grad`. Its inputs keep their identity, since gradients are found by it."""
    is_grad = call.func is torch.autograd.grad
    inputs = call.args[1] if is_grad else call.kwargs.get("inputs")
    wanted = Call("", call.func, (inputs,), {}).operands(Deferred)
    for each in wanted:
        each.memory.watch.is_asked_for = True
    if call.kwargs.get("materialize_grads") or not all(each.requires_grad for each in wanted):
        with private.without_overrides():
            return call.run()
    # Overrides stay on, since a checkpoint that runs again in this backward must fuse as before.
    if wanted:
        given: Any = [inputs] if isinstance(inputs, Tensor) else inputs
        edges = tuple(get_gradient_edge(t) if isinstance(t, Deferred) else t for t in given)
        if is_grad:
            call = call._replace(args=(call.args[0], edges))
        else:
            call = call._replace(kwargs={**call.kwargs, "inputs": edges})
            for each in wanted:
                each.retain_grad()
    return call.replaced(Deferred, lambda operand: stored(operand, call.name)).run()
