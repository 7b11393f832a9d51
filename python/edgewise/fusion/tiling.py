"""Decides whether a row-wise call that no rule absorbs joins the work in tiles, and records it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import WIDE_FLOATS
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import add_linear_, linear
from edgewise.fusion import switch
from edgewise.fusion.calls import Call, Slot
from edgewise.fusion.checkpoints import remembered
from edgewise.fusion.deferred import Deferred, twin_of
from edgewise.fusion.expression import Concat, Pair, Term
from edgewise.fusion.linear_maps import Product
from edgewise.fusion.site import Site
from edgewise.fusion.steps import Input, Node, Step
from edgewise.fusion.tiles import Tiled
from edgewise.structure.capacity import total_memory

# A value that passes from layer to layer must be stored some time, or each would repeat all before.
_MOST_STEPS = 32
_MOST_READERS = 2


def may_tile(relation: Layouts, name: str, row_shape: Sequence[int], dtype: torch.dtype) -> bool:
    """Whether a call of this name and result may run in tiles."""
    is_autocasting = torch.is_autocast_enabled(relation.device.type)
    if relation.num_edges < 2 or dtype not in WIDE_FLOATS or is_autocasting:
        return False
    if relation.num_edges * math.prod(row_shape) >= switch.LEAST_TILED_TWICE_ELEMENTS:
        return True
    kind = (name, *row_shape)
    return remembered(kind, lambda: kind not in switch.differentiated_twice)


def is_large(relation: Layouts, row_shape: Sequence[int]) -> bool:
    """Whether a tensor with such a row for each edge is better not stored."""
    device, elements = relation.device, relation.num_edges * math.prod(row_shape)
    if device.type == "cpu":
        return elements >= switch.LEAST_TILED_ELEMENTS
    if elements < switch.LEAST_TILED_ELEMENTS_ON_GPU:
        return False
    return not remembered(("has room", elements), lambda: _has_room(device, elements))


def _has_room(gpu: torch.device, elements: int) -> bool:
    """Only this program's own tensors count, so that each of its runs decides alike."""
    needed = torch.cuda.memory_allocated(gpu) + elements * switch.STORED_BYTES_FOR_ELEMENT
    return needed <= total_memory(gpu) * switch.STORED_SHARE_OF_GPU


def tiled(site: Site) -> Tiled | None:
    """The call as one more step, if its operands are large and owning them costs little."""
    relation, expressions = site.relation, site.expressions.values()
    is_under_way = any(isinstance(each, Tiled) for each in expressions)
    if not is_under_way and not any(is_large(relation, each.row_shape) for each in expressions):
        return None
    memories = [each.memory for each in site.call.operands(Deferred)]
    # Each reader computes it again, so a feature that is read in every step has to be stored.
    if any(memory.tiled_readers >= _MOST_READERS for memory in memories):
        return None
    widest = max(math.prod(each.row_shape) for each in expressions)
    for operand in site.rowed.tensors:
        width = 0 if site.expression(operand) else math.prod(operand.shape[1:])
        if width > widest or (width == widest and not is_under_way):
            return None
    if (found := step(site)) is not None:
        for memory in memories:
            memory.tiled_readers += 1
    return found


def step(site: Site) -> Tiled | None:
    """The call as the last step of work in tiles, if it can be one."""
    sample = _sample(site)
    if sample is None or not may_tile(
        site.relation, site.call.name, sample.shape[1:], sample.dtype
    ):
        return None
    recorder = Recorder()
    operands = site.call.operands(Tensor)
    nodes = tuple(recorder.operand(site, operand) for operand in operands)
    last = Step(Slot.emptied(site.call, operands), nodes, list(sample.shape[1:]))
    return Tiled(last, recorder.tensors, sample.dtype) if len(last.walk()) <= _MOST_STEPS else None


def _sample(site: Site) -> Tensor | None:
    """The call's result for two edges, which shows its shape and type and any mistake."""

    def shrunk(operand: Tensor) -> Tensor:
        if not site.rowed.has(operand):
            return operand
        return torch.ones(2, *operand.shape[1:], dtype=operand.dtype, device=operand.device)

    try:
        with torch.no_grad():
            sample = site.call.replaced(Tensor, shrunk).run()
    except (RuntimeError, TypeError, ValueError, IndexError):
        return None
    is_valid = isinstance(sample, Tensor) and sample.numel() and switch.is_in_order(sample)
    return sample if is_valid else None


class Recorder:
    """Turns expressions into steps, and collects their tensors."""

    def __init__(self) -> None:
        self.tensors: dict[Node, Tensor] = {}

    def input(self, side: str, tensor: Tensor) -> Input:
        """`tensor` must be safe from later writes."""
        for node, known in self.tensors.items():
            if known is tensor and isinstance(node, Input) and node.side == side:
                return node
        node = Input(side)
        self.tensors[node] = tensor
        return node

    def operand(self, site: Site, operand: Tensor) -> Node:
        expression = site.expression(operand)
        if expression is None:
            return self.input("e" if site.rowed.has(operand) else "", site.own(operand))
        if not isinstance(expression, Tiled):
            return self.expression(expression)
        self.tensors.update(expression.tensors)
        assert isinstance(operand, Deferred)
        if operand.memory.expression is expression:  # and not a view's
            watch = operand.memory.watch
            expression.is_kept = lambda: bool(watch.tensors())
            self.tensors[expression.last] = twin_of(operand)
        return expression.last

    def expression(self, expression: Term | Pair | Concat) -> Node:
        if isinstance(expression, Term):
            return self.input(expression.side, expression.rows)
        if isinstance(expression, Pair):
            parts: Sequence[Term | Pair] = (expression.lhs, expression.rhs)
            call = Call(
                expression.combine, getattr(torch, expression.combine), (Slot(0), Slot(1)), {}
            )
        else:
            parts = expression.parts
            call = Call("cat", torch.cat, ([Slot(i) for i in range(len(parts))], -1), {})
        return Step(call, tuple(map(self.expression, parts)), expression.row_shape)


def plus_products(total: Term | Pair, products: Sequence[Product]) -> Tiled:
    """`total` plus `linear(part, weight)` for each of the `products`, whose weights are copied."""
    recorder = Recorder()
    last = recorder.expression(total)
    for part, weight in products:
        add = _add_in_place if isinstance(last, Step) else _add_product  # No other step reads it.
        operands = (last, recorder.expression(part), recorder.input("", weight.clone()))
        last = Step(Call("linear", add, (Slot(0), Slot(1), Slot(2)), {}), operands, total.row_shape)
    assert isinstance(last, Step)
    return Tiled(last, recorder.tensors, total.dtype)


def _add_product(total: Tensor, rows: Tensor, weight: Tensor) -> Tensor:
    return linear(rows, weight, total)


def _add_in_place(total: Tensor, rows: Tensor, weight: Tensor) -> Tensor:
    add_linear_(total, rows, weight)
    return total
