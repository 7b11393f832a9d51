"""Hands a call on deferred tensors to the rules, and makes a tensor of what they give."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels import tracing
from edgewise._kernels.layouts import Layouts
from edgewise.fusion import routes, rowwise, rules, switch, tiling, typed_products
from edgewise.fusion.calls import Call
from edgewise.fusion.deferred import (
    Deferred,
    Expression,
    defer,
    expression_of,
    join,
    long_route,
    make_ordinary,
    store,
)
from edgewise.fusion.expression import Pair, Term
from edgewise.fusion.followed import follow
from edgewise.fusion.lookups import Types
from edgewise.fusion.site import Site
from edgewise.fusion.stand_in import stored
from edgewise.fusion.switch import is_in_order
from edgewise.fusion.tiles import Tiled

_VIEWS = frozenset(rowwise.VIEWS.split())


def rewritten(call: Call) -> Tensor | tuple[Tensor, ...] | None:
    """The result of a call that is in `rowwise`'s table, or None if it needs stored tensors."""
    if call.name == "contiguous":  # Programs call it before they hand a tensor to an extension.
        return None
    if (product := typed_products.rewritten(call)) is not None:
        return product
    deferred = call.operands(Deferred)
    relations = [t.memory.relation for t in deferred if _rows_of(t, t.memory.relation)]
    if not relations:
        return None
    # What is deferred on the graph's own edges may yet go into their sum.
    relation = min(relations, key=lambda each: isinstance(each, Types))
    expressions = {id(t): found for t in deferred if (found := _rows_of(t, relation))}
    if call.name in rowwise.JOINS.split():  # A linear map of the rest may yet move to the nodes.
        expressions = {key: e for key, e in expressions.items() if not isinstance(e, Tiled)}
    if not expressions:
        return None
    if len(expressions) < len(deferred):
        others = {id(t): stored(t, call.name) for t in deferred if id(t) not in expressions}
        return rewritten(call.replaced(Deferred, lambda operand: others.get(id(operand), operand)))
    # Expressions keep the history of their parts, which a result without gradients must not have.
    if not torch.is_grad_enabled() and any(each.requires_grad for each in deferred):
        return None
    with private.without_overrides():
        site = _site(relation, call, expressions)
        if site is None:
            return None
        if rules.returns_its_operand(site):
            return call.args[0]
        return _viewed(site, call) if call.name in _VIEWS else _made(site, call)


def _rows_of(tensor: Deferred, relation: Layouts) -> Expression | None:
    found = expression_of(tensor, relation)
    return None if isinstance(found, typed_products.Blocks) else found


def _site(relation: Layouts, call: Call, expressions: Mapping[int, Expression]) -> Site | None:
    """The call with all that a rule needs to know, if it is row-wise."""
    tensors = call.operands(Tensor)
    rowed = [tensor for tensor in tensors if id(tensor) in expressions]
    if call.name in ("to", "type_as") and (len(rowed) > 1 or rowed[0] is not call.args[0]):
        return None  # Such an operand only names a type.
    ndim = rowed[0].ndim
    for tensor in tensors:
        if id(tensor) in expressions:
            continue
        if not private.is_plain(tensor) or tensor.layout != torch.strided or tensor.is_nested:
            return None
        if tensor.device != relation.device and tensor.ndim:
            return None
        is_weight = call.name in rowwise.WEIGHTED and tensor.ndim < 3
        if tensor.ndim == ndim and tensor.shape[0] == relation.num_edges and not is_weight:
            rowed.append(tensor)
    general = rowwise.for_any_rows(call, rowwise.Rowed(rowed))
    if general is None:
        return None
    return Site(relation, general, expressions, rowwise.Rowed(rowed))


def _made(site: Site, call: Call) -> Tensor | None:
    if not all(map(is_in_order, site.rowed.tensors)):
        return None
    outcome = rules.rewrite(site)
    if outcome is None or (isinstance(outcome, Term) and not is_in_order(outcome.rows)):
        return None
    _note(site, outcome)
    if isinstance(outcome, (Term, Pair)) and _is_small(site, outcome):
        return routes.computed(outcome.compute(site.relation), long_route(call, site.own))
    if isinstance(outcome, Tensor):
        result = routes.computed(outcome, long_route(call, partial(_kept, site)))
        return follow(result) if call.name == "linear" or call.name in rowwise.SUMS else result
    result = defer(site.relation, outcome, long_route(call, site.own))
    if isinstance(outcome, Tiled) and not tiling.is_large(site.relation, outcome.row_shape):
        store(result, "its small size")  # As a stored factor, it can go into SpMM.
        make_ordinary(result)
    return result


def _kept(site: Site, operand: Tensor) -> Tensor:
    """What backward keeps of a stored operand of a call that has been computed."""
    if not site.rowed.has(operand):
        return site.own(operand)
    # The rule has saved any other operand, as torch would have.
    return routes.term_of_sum(operand) if site.call.name in rowwise.SUMS else operand


def _note(site: Site, outcome: Expression | Tensor) -> None:
    if tracing.active:
        operands = ", ".join(map(str, site.expressions.values()))
        made = "a tensor" if isinstance(outcome, Tensor) else outcome
        tracing.note_fusion("fused", f"{site.call.name} of {operands} gives {made}")


def _is_small(site: Site, expression: Expression) -> bool:
    """Whether deferring further calls on it would cost more than running them."""
    least = switch.LEAST_ELEMENTS * switch.speed_of(site.relation.device)
    return site.relation.num_edges * math.prod(expression.row_shape) < least


def _viewed(site: Site, call: Call) -> Tensor | tuple[Tensor, ...] | None:
    """Torch makes the views, so that writes and gradients reach their base as usual."""
    base = call.args[0]
    if not rules.is_view(call):
        return None
    expressions = rules.rewrite_view(site)
    if not expressions or any(_is_small(site, each) for each in expressions):
        return None
    with private.without_dispatch():
        result = call.run()
        if result is base:
            return base
        parts = result if isinstance(result, tuple) else [result]
        views = tuple(
            join(Tensor.as_subclass(part, Deferred), base, expression)
            for part, expression in zip(parts, expressions, strict=True)
        )
    return views if isinstance(result, tuple) else views[0]
