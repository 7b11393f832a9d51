"""The tensor that stands for an expression, and gets memory only when something needs its numbers.

It has its sizes, type and `grad_fn` from the start, since a tensor without a `grad_fn` would lose
its gradient in TorchScript or a user's `autograd.Function`. Calls from Python go to `receiving`,
where a rule may rewrite them. Calls from C++ store the tensor, and then run as usual.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels import tracing
from edgewise._kernels.layouts import Layouts
from edgewise.fusion import checkpoints, routes, switch
from edgewise.fusion.calls import Call, Slot
from edgewise.fusion.expression import Concat, Pair, Term, own_end
from edgewise.fusion.frozen import frozen
from edgewise.fusion.stand_in import StandIn
from edgewise.fusion.tiles import Tiled

Expression = Term | Pair | Concat | Tiled

_FIELDS = ("memory", "expression", "history", "passed_by", "twin", "numbers")
# Threads may share a deferred tensor. This is held while a rule uses one, or it is stored.
changing = threading.RLock()


class Memory:
    """What a deferred tensor shares with its views. `expression` is None once they are stored."""

    def __init__(self, relation: Layouts, expression: Expression) -> None:
        self.relation = relation
        self.expression: Expression | None = expression
        self.watch = routes.Watch()
        self.is_shared = False  # whether a view or a rewritten call depends on the tensor
        self.is_inference = torch.is_inference_mode_enabled()
        self.tiled_readers = 0
        self.sum_port: Tensor | None = None  # See `Tiled.ports`.
        self.run = checkpoints.current_run()


class Deferred(StandIn):
    """A tensor with a row for each edge, which may not have been computed yet."""

    memory: Memory
    expression: Expression | None  # A view has its own.
    history: object  # the `grad_fn` that goes with the expression
    passed_by: frozenset[routes.Watch]  # those of the deferred tensors that it was made from
    twin: Tensor | None

    @functools.cached_property
    def numbers(self) -> Tensor:  # type: ignore[override]
        with changing, private.without_overrides(), private.outside_transforms():
            store(self, "the compiler")
            with private.without_dispatch():
                return self.data

    def give_memory(self, cause: str) -> None:
        with changing, private.without_overrides():
            store(self, cause)

    def ordinary(self, cause: str) -> Tensor:
        with changing, private.without_overrides():
            if type(self) is not Deferred:  # Another thread was faster.
                return self
            store(self, cause)
            return self if make_ordinary(self) else ordinary_view(self)

    @staticmethod
    def from_python(call: Call, types: Sequence[type]) -> object:
        from edgewise.fusion import receiving  # It makes deferred tensors in turn.

        return receiving.receive(call, types)

    @staticmethod
    def from_cpp(call: Call) -> object:
        with private.without_overrides():
            with changing:
                for operand in call.operands(Deferred):
                    store(operand, call.name)
            with private.without_dispatch(even_modes=True):
                return call.run()


def gather(relation: Layouts, rows: Tensor, side: str) -> Tensor:
    """For each edge, the row of its source ("u") or destination ("v"). `switch` says when."""
    relation = frozen(relation, side)
    return defer(relation, own_end(relation, rows, side))


def defer(
    relation: Layouts, expression: Expression, long: routes.LongRoute | None = None
) -> Deferred:
    """A tensor that stands for `expression` on a frozen relation. It comes from the call `long`."""
    watches = frozenset() if long is None else long.watches
    with private.without_overrides():
        make = functools.partial(_new, relation, expression, watches)
        if isinstance(expression, Tiled):
            own, sum_port = expression.ports(relation)
            tensor: Any = routes.with_history(make, [own], None, long)
            tensor.memory.sum_port = sum_port
        else:
            rule = expression.gradient_rule(relation)
            tensor = routes.with_history(make, expression.leaves, rule, long)
        tensor.history = tensor.grad_fn
    return tensor


def expression_of(tensor: Tensor, relation: Layouts) -> Expression | None:
    """What the tensor stands for, if that is on this relation and may be used in its place."""
    if not isinstance(tensor, Deferred) or tensor.expression is None:
        return None
    memory = tensor.memory
    if memory.relation is not relation or not switch.may_fuse(relation):
        return None
    with private.without_overrides():
        # A user's autograd.Function gives the tensors that it returns another history.
        is_same = tensor.grad_fn is tensor.history and tensor.requires_grad == bool(tensor.history)
    is_same_mode = memory.is_inference == torch.is_inference_mode_enabled()
    is_same_mode = is_same_mode and memory.run is checkpoints.current_run()
    return tensor.expression if is_same and is_same_mode else None


# The rest must be called without overrides, while `changing` is held.


def long_route(
    call: Call, own: Callable[[Tensor], Tensor] = Tensor.clone
) -> routes.LongRoute | None:
    """The route through the call's deferred operands. `own` gives what to keep of the others."""
    operands = call.operands(Tensor)
    skipped = [each for each in operands if isinstance(each, Deferred) and each.requires_grad]
    if not skipped or not torch.is_grad_enabled():
        return None
    return routes.LongRoute(
        Slot.emptied(call, operands),
        [twin_of(each) if isinstance(each, Deferred) else own(each) for each in operands],
        frozenset().union(*(each.passed_by | {each.memory.watch} for each in skipped)),
    )


def join(alias: Deferred, base: Deferred, expression: Expression | None) -> Deferred:
    """Makes `alias` one of the tensors that share the memory of `base`."""
    base.memory.is_shared = True
    return _describe(alias, base.memory, expression, base.passed_by)


def store(tensor: Deferred, cause: str) -> None:
    """Gives the tensor and its views their memory. Their history stays as it is."""
    memory = tensor.memory
    if (expression := memory.expression) is None:
        return
    relation = memory.relation
    with private.outside_transforms():
        if tracing.active:
            shape = (relation.num_edges, *expression.row_shape)
            tracing.note_fusion("stored", f"{expression} of shape {shape}, for {cause}")
        with torch.inference_mode(memory.is_inference), torch.no_grad():
            numbers = _computed(relation, expression)
            with private.without_dispatch():
                for each in memory.watch.tensors():
                    assert isinstance(each, Deferred)
                    each.data = numbers.as_strided(each.shape, each.stride(), each.storage_offset())
                    each.expression = each.twin = None
                memory.expression = memory.sum_port = None


def _computed(relation: Layouts, expression: Expression) -> Tensor:
    with private.outside_transforms(), torch.autocast(relation.device.type, enabled=False):
        return expression.compute(relation).contiguous()


def make_ordinary(tensor: Deferred) -> bool:
    """Turns a stored tensor into an ordinary one, unless something depends on its identity."""
    memory = tensor.memory
    if memory.is_shared or memory.watch.is_asked_for or not private.is_plain():
        return False
    if not private.is_held_by_python_alone(tensor) or private.version(tensor):
        return False
    if (tensor.requires_grad and tensor.is_leaf) or private.is_compiler_running():
        return False
    with torch.inference_mode(memory.is_inference), private.without_dispatch():
        ordinary = tensor.data
        if tensor.requires_grad:
            with torch.enable_grad():
                ordinary = routes.alias(ordinary.detach, tensor)
    if not private.become(tensor, ordinary):
        return False
    for name in _FIELDS:
        vars(tensor).pop(name, None)
    return True


def take_over(tensor: Deferred, other: Tensor) -> bool:
    """Makes the object `tensor`, which has no views, stand for the new tensor `other`."""
    if not private.become(tensor, other):
        return False
    tensor.memory.watch.clear()
    for name in _FIELDS:
        vars(tensor).pop(name, None)
    vars(tensor).update(vars(other))
    if type(tensor) is Deferred:
        tensor.memory.watch.clear()
        tensor.memory.watch.add(tensor)
    return True


def ordinary_view(tensor: Deferred) -> Tensor:
    """A view of all of a stored tensor."""
    with private.without_dispatch():
        return tensor.view_as(tensor)


def _new(relation: Layouts, expression: Expression, passed_by: frozenset[routes.Watch]) -> Deferred:
    shape = [relation.num_edges, *expression.row_shape]
    like = torch.empty(shape, dtype=expression.dtype, device="meta")
    tensor = private.tensor_without_memory(Deferred, like, relation.device)
    return _describe(tensor, Memory(relation, expression), expression, passed_by)


def _describe(
    tensor: Deferred,
    memory: Memory,
    expression: Expression | None,
    passed_by: frozenset[routes.Watch],
) -> Deferred:
    tensor.memory, tensor.expression, tensor.passed_by = memory, expression, passed_by
    tensor.history, tensor.twin = tensor.grad_fn, None
    memory.watch.add(tensor)
    return tensor


def twin_of(tensor: Deferred) -> Tensor:
    """What autograd keeps in place of the tensor, which the user may still write to or drop."""
    if tensor.twin is None:
        relation, expression = tensor.memory.relation, tensor.expression
        assert expression is not None
        tensor.twin = routes.twin(tensor, functools.partial(_computed, relation, expression))
        tensor.memory.is_shared |= tensor.requires_grad
    return tensor.twin
