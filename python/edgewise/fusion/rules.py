"""What a row-wise call makes of expressions: another expression, or its result by a cheaper way.

A rule returns None when it does not apply, or when the arguments are wrong. The call then runs on
stored tensors, and raises whatever it would have raised.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import FLOATS
from edgewise._kernels.messages import sddmm
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.torch_private import shares_memory
from edgewise.fusion import linear_maps, rowwise, tiling
from edgewise.fusion.calls import Call
from edgewise.fusion.deferred import Expression
from edgewise.fusion.expression import Concat, Pair, Term
from edgewise.fusion.site import Site
from edgewise.fusion.tiles import Tiled

Outcome = Expression | Tensor | None
_COMBINES = {name: how for how, names in rowwise.ARITHMETIC.items() for name in names.split()}
_MAYBE_IDLE = ["dropout", "to", "type_as", "float", "double", "half", "bfloat16"]
_REFLECTED = ("__radd__", "__rsub__", "__rmul__", "__rtruediv__", "__rdiv__")


def rewrite(site: Site) -> Outcome:
    """What the call gives, unless it needs its operands in memory. Views have their own rule."""
    try:
        outcome = None if site.call.name == "clone" else _on_one_end(site)
        if outcome is None and site.call.name in _RULES:
            outcome = _RULES[site.call.name](site)
    except (RuntimeError, TypeError, ValueError, IndexError):
        return None
    return tiling.tiled(site) if outcome is None else outcome


def is_view(call: Call) -> bool:
    """Whether the call shares the memory of its first argument, as `reshape` may or may not."""
    base = call.args[0]
    reach = sum((size - 1) * step for size, step in zip(base.shape, base.stride(), strict=True))
    like = torch.empty(base.storage_offset() + reach + 1, dtype=base.dtype, device="meta")
    like = like.as_strided(base.shape, base.stride(), base.storage_offset())
    try:
        result = call._replace(args=(like, *call.args[1:])).run()
    except (RuntimeError, TypeError, ValueError, IndexError):
        return False
    views = result if isinstance(result, tuple) else [result]
    return all(shares_memory(view, like) and view.numel() for view in views)


def rewrite_view(site: Site) -> Sequence[Expression]:
    """The expression of each view that the call gives, or none."""
    viewed = site.expression(site.call.args[0])

    def views(term: Term) -> list[Term]:
        result = site.run_on(term)
        return [Term(term.side, r) for r in ([result] if isinstance(result, Tensor) else result)]

    if isinstance(viewed, Tiled):
        return [view] if (view := tiling.tiled(site)) else []
    try:
        if isinstance(viewed, Term):
            return views(viewed)
        if isinstance(viewed, Pair) and (
            viewed.lhs.row_shape == viewed.rhs.row_shape or _only_adds_dimensions(site.call)
        ):
            sides = zip(views(viewed.lhs), views(viewed.rhs), strict=True)
            return [Pair(viewed.combine, lhs, rhs) for lhs, rhs in sides]
    except RuntimeError:  # The nodes' strides may rule out a view that those of the edges allow.
        pass
    return []


def _only_adds_dimensions(call: Call) -> bool:
    if call.name == "__getitem__" and type(call.args[1]) is tuple:
        return all(each in (None, ..., slice(None)) for each in call.args[1])
    return call.name == "unsqueeze"


def _on_one_end(site: Site) -> Outcome:
    """f(x[u], y[u]) = f(x, y)[u]"""
    terms = [site.expression(operand) for operand in site.rowed.tensors]
    sides = {term.side if isinstance(term, Term) else None for term in terms}
    if len(sides) > 1 or (side := sides.pop()) is None:
        return None
    rows = {
        id(t): term.leaves[0] for t, term in zip(site.rowed.tensors, terms, strict=True) if term
    }
    result = site.call.replaced(Tensor, lambda operand: rows.get(id(operand), operand)).run()
    if not isinstance(result, Tensor) or result.dtype not in FLOATS or not result.numel():
        return None
    return Term(side, result)


def _arithmetic(site: Site) -> Outcome:
    """Two terms make a pair, and a further factor of a product joins one of its terms."""
    call, combine = site.call, _COMBINES[site.call.name]
    if call.kwargs or len(call.args) != 2:
        return None
    left, right = call.args[::-1] if call.name in _REFLECTED else call.args
    if combine in ("mul", "add") and isinstance(site.expression(right), Pair):
        left, right = right, left
    if isinstance(product := site.expression(left), Pair):
        if combine == "mul" and product.combine != "mul":
            return _spread_over(site, product, right)
        if combine == "add":
            return _added_to(site, product, right)
        return _scaled(site, product, combine, right)
    lhs, rhs = _as_term(site, left), _as_term(site, right)
    if lhs is None or rhs is None or not site.rowed.has(left) or not site.rowed.has(right):
        return None
    if lhs.rows.dtype != rhs.rows.dtype or not _broadcast(lhs.row_shape, rhs.row_shape):
        return None
    if combine == "div" and wants_derivative(rhs.rows) and not (rhs.rows.is_cpu and rhs.rows.all()):
        return None  # The kernels may give a divisor of 0 the gradient 0, where torch gives NaN.
    pair = Pair(combine, lhs, rhs)
    if any(term.side == "e" and term.row_shape == pair.row_shape for term in (lhs, rhs)):
        # Owning that operand would cost as much as the result. The kernel spares the gather.
        return None if combine == "div" else pair.compute(site.relation)
    return Pair(combine, *(Term("e", site.own(t.rows)) if t.side == "e" else t for t in (lhs, rhs)))


def _added_to(site: Site, pair: Pair, addend: Tensor) -> Outcome:
    """A pair plus stored rows of its size takes one new tensor."""
    if not site.rowed.has(addend) or site.expression(addend) or addend.dtype != pair.dtype:
        return None
    is_alike = list(addend.shape[1:]) == pair.row_shape
    return pair.compute(site.relation).add_(addend) if is_alike else None


def _spread_over(site: Site, pair: Pair, factor: Tensor) -> Outcome:
    """A small pair that scales large rows of the edges is computed, and the product waits."""
    if not site.rowed.has(factor) or site.expression(factor) or factor.dtype != pair.dtype:
        return None
    shape = list(factor.shape[1:])
    if math.prod(shape) < 2 * math.prod(pair.row_shape) or not _broadcast(shape, pair.row_shape):
        return None
    return Pair("mul", Term("e", pair.compute(site.relation)), Term("e", site.own(factor)))


def _as_term(site: Site, operand: object) -> Term | None:
    found = site.expression(operand)
    if found is None and isinstance(operand, Tensor):
        return Term("e", operand)
    return found if isinstance(found, Term) else None


def _broadcast(left: Sequence[int], right: Sequence[int]) -> bool:
    return all(a == b or (1 in (a, b) and a and b) for a, b in zip(left, right, strict=True))


def _scaled(site: Site, product: Pair, combine: str, factor: Tensor | float) -> Outcome:
    """(a * b) * c = (a * c) * b, where c is constant or belongs where a does."""
    dtype = product.lhs.rows.dtype
    # A product in another order would leave the small range of float16 at other values.
    if product.combine != "mul" or combine not in ("mul", "div") or dtype == torch.float16:
        return None
    terms = sorted((product.lhs, product.rhs), key=lambda term: term.rows.numel())
    if site.rowed.has(factor):
        if (given := _as_term(site, factor)) is None:
            return None
        terms.sort(key=lambda term: term.side != given.side)
        if terms[0].side != given.side or (
            given.side == "e" and given.row_shape == product.row_shape
        ):
            return None
        factor = given.rows
    scaled = Term(terms[0].side, getattr(torch, combine)(terms[0].rows, factor))
    if scaled.rows.dtype != dtype or not _broadcast(scaled.row_shape, terms[1].row_shape):
        return None
    return Pair("mul", scaled, terms[1])


def _concatenation(site: Site) -> Outcome:
    """It stays in parts, in case a linear map follows."""
    operands, ndim = site.call.args[0], site.rowed.tensors[0].ndim
    if rowwise.joined_dim(site.call) % ndim != ndim - 1:
        return None
    if len({(each.shape[:-1], each.dtype) for each in operands}) > 1:
        return None
    parts: list[Term | Pair] = []
    for operand in operands:
        part = site.expression(operand) or Term("e", site.own(operand))
        assert not isinstance(part, Tiled)
        parts += part.parts if isinstance(part, Concat) else [part]
    return Concat(tuple(parts))


def _linear(site: Site) -> Outcome:
    call = site.call
    return _mapped(site, call.argument(1, "weight"), call.argument(2, "bias"))


def _matmul(site: Site) -> Outcome:
    left, right = site.call.args
    if not site.rowed.has(right):
        is_valid = site.call.name != "bmm" and (site.call.name != "mm" or left.ndim == 2)
        return _mapped(site, right.T, None) if is_valid and right.ndim == 2 else None
    if site.call.name == "mm" or (site.call.name == "bmm" and left.ndim != 3):
        return None
    lhs, rhs = _as_term(site, left), _as_term(site, right)
    if lhs and rhs and site.rowed.has(left) and left.shape[-2] == right.shape[-1] == 1:
        return _dot_of_matrices(site, lhs, Term(rhs.side, rhs.rows.transpose(-1, -2)))
    return None


def _mapped(site: Site, weight: Tensor, bias: Tensor | None) -> Outcome:
    """A linear map of a concatenation moves to the nodes, as far as its parts are theirs."""
    joined = site.expression(site.call.args[0])
    if not isinstance(joined, Concat) or weight.ndim != 2 or not weight.numel():
        return None
    if bias is not None and bias.shape != weight.shape[:1]:
        return None
    ends, on_edges = linear_maps.split(joined, weight, bias)
    if not ends or len({term.rows.dtype for term in ends}) > 1:
        return None
    total = ends[0] if len(ends) == 1 else Pair("add", *ends)
    if not on_edges:
        return total
    is_matrix = len(total.row_shape) == 1 and weight.dtype == total.dtype
    is_large = is_matrix and tiling.is_large(site.relation, total.row_shape)
    if is_large and tiling.may_tile(site.relation, "linear", total.row_shape, total.dtype):
        return tiling.plus_products(total, on_edges)
    return linear_maps.with_products(site.relation, total.compute(site.relation), on_edges)


def _sum_of_products(site: Site) -> Outcome:
    """A sum or mean over the last dimension of a product is a dot product."""
    call = site.call
    product, dim = site.expression(call.args[0]), call.argument(1, "dim", "axis")
    if not isinstance(product, Pair) or product.combine != "mul" or "dtype" in call.kwargs:
        return None
    last = len(product.row_shape)
    if dim not in (-1, last, (-1,), (last,), [-1], [last]) or _is_autocasting_narrow(product.lhs):
        return None
    keeps = call.argument(2, "keepdim", "keepdims", default=False)
    if type(keeps) is not bool or (result := _dot(site, product.lhs, product.rhs)) is None:
        return None
    result = result / product.row_shape[-1] if call.name == "mean" else result
    return result if keeps else result.sum(-1)  # As in torch, the result is no view.


def _einsum(site: Site) -> Outcome:
    """Such as "ehd,ehd->eh"."""
    subscripts, output, operands = rowwise.einsum_parts(site.call) or ([], "", [])
    if len(subscripts) != 2 or subscripts[0] != subscripts[1] or subscripts[0][:-1] != output:
        return None
    lhs, rhs = (_as_term(site, operand) for operand in operands)
    if not (lhs and rhs) or not len(set(subscripts[0])) == len(subscripts[0]) == lhs.rows.ndim:
        return None
    result = _dot_of_matrices(site, lhs, rhs)
    return None if result is None else result.sum(-1)


def _dot_of_matrices(site: Site, lhs: Term, rhs: Term) -> Tensor | None:
    """Autocast narrows the operands of a matrix product, which it would not do for the kernel."""
    is_plain = not torch.is_autocast_enabled(lhs.rows.device.type)
    return _dot(site, lhs, rhs) if is_plain and lhs.row_shape == rhs.row_shape else None


def _is_autocasting_narrow(term: Term) -> bool:
    """Then a sum may come out in float32."""
    return term.rows.dtype.itemsize < 4 and torch.is_autocast_enabled(term.rows.device.type)


def _dot(site: Site, lhs: Term, rhs: Term) -> Tensor | None:
    if lhs.row_shape[-1] != rhs.row_shape[-1] or lhs.rows.dtype != rhs.rows.dtype:
        return None
    return sddmm(site.relation, lhs.rows, rhs.rows, "dot", lhs.side, rhs.side)


def _copy(site: Site) -> Outcome:
    """Nothing can change an expression, so a copy may share it."""
    found = site.expression(site.call.args[0])
    return None if site.call.kwargs or isinstance(found, Tiled) else found


def returns_its_operand(site: Site) -> bool:
    """Whether the call does nothing: dropout at rest, or a cast to the type that it has."""
    first = site.call.args[0]
    if site.call.name not in _MAYBE_IDLE or not site.expression(first):
        return False
    sample = torch.empty(1, dtype=first.dtype, device=first.device)
    return site.run_on(Term("e", sample)) is sample and len(site.expressions) == 1


_TABLE: dict[str, Callable[[Site], Outcome]] = {
    " ".join(_COMBINES): _arithmetic,
    rowwise.JOINS: _concatenation,
    "linear": _linear,
    rowwise.PRODUCTS: _matmul,
    "sum mean": _sum_of_products,
    "einsum": _einsum,
    "clone": _copy,
}
_RULES = {name: rule for names, rule in _TABLE.items() for name in names.split()}
