"""Products of each edge's row with the matrix of its type, which is never copied for the edge.

The matrices are a deferred gather from `lookups`. They may be cut into blocks first, as in
`torch.bmm(h.view(-1, 1, a), weight[types].view(-1, a, b))`.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels import tracing
from edgewise._kernels.block_products import block_mm
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.typed_products import typed_mm
from edgewise.fusion import routes, rowwise
from edgewise.fusion.calls import Call
from edgewise.fusion.deferred import Deferred, expression_of, join, long_route
from edgewise.fusion.expression import Term
from edgewise.fusion.lookups import Types
from edgewise.fusion.stand_in import stored

_PRODUCTS = ("bmm", "matmul", "__matmul__", "einsum")


class Blocks(Term):
    """The view in which each block of an edge's matrix is a row. `rows` is (types, blocks, a, b).

    Its rows are not the edges', so no other rule may take it.
    """

    def compute(self, relation: Layouts) -> Tensor:
        return Term.compute(self, relation).flatten(0, 1)


def rewritten(call: Call) -> Tensor | None:
    """The result of a call that is in `rowwise`'s table, if it is such a product or such a view."""
    if call.kwargs or call.name not in (*_PRODUCTS, "view", "reshape"):
        return None
    found = [(each, term) for each in call.operands(Deferred) if (term := _by_type(each))]
    if not found:
        return None
    with private.without_overrides():
        matrices, term = max(found, key=lambda pair: pair[0].numel())
        if call.name not in _PRODUCTS:
            return _in_blocks(call, matrices, term)
    call = call.replaced(Deferred, lambda t: t if t is matrices else stored(t, call.name))
    with private.without_overrides():
        return _product(call, matrices, term)


def _by_type(tensor: Deferred) -> Term | None:
    types = tensor.memory.relation
    term = expression_of(tensor, types) if isinstance(types, Types) else None
    return term if isinstance(term, Term) and term.side == "v" else None


def _in_blocks(call: Call, base: Deferred, term: Term) -> Tensor | None:
    sizes, edges = rowwise.new_sizes(call), base.memory.relation.num_edges
    if len(sizes) != 3 or min(sizes) < 1 or math.prod(sizes) != base.numel():
        return None
    if sizes[0] == edges or sizes[0] % edges or not base.is_contiguous():
        return None
    blocks = Blocks("v", term.rows.reshape(len(term.rows), -1, *sizes[1:]))
    with private.without_dispatch():
        return join(Tensor.as_subclass(call.run(), Deferred), base, blocks)


def _product(call: Call, matrices: Deferred, term: Term) -> Tensor | None:
    read = _read_einsum if call.name == "einsum" else _read_matmul
    if (found := read(call, matrices)) is None:
        return None
    x, is_transposed, shape = found
    blocks = term.rows.mT if is_transposed else term.rows
    if not (private.is_plain(x) and x.layout == torch.strided and x.device == blocks.device):
        return None
    if (dtype := _type_of_product(x, blocks)) is None:
        return None
    types, blocks = matrices.memory.relation, blocks.to(dtype)
    rows_per_matrix = x.numel() * blocks.shape[-1] // matrices.numel()
    if rows_per_matrix != 1:
        if blocks.ndim != 3 or not rows_per_matrix:
            return None
        blocks = blocks.unsqueeze(1).expand(-1, rows_per_matrix, -1, -1)
    with torch.autocast(x.device.type, enabled=False):
        if blocks.ndim == 3:
            out = typed_mm(types, x.to(dtype).reshape(types.num_edges, -1), blocks)
        else:
            out = block_mm(types, x.to(dtype).reshape(types.num_edges, *blocks.shape[1:3]), blocks)
    if tracing.active:
        tracing.note_fusion("fused", f"{call.name} by the matrix of each edge's type")
    # The product has saved `x`, as torch would have.
    return routes.computed(out.view(shape), long_route(call, lambda rows: rows))


_Reading = tuple[Tensor, bool, tuple[int, ...]]
"""The rows, whether they meet the last dimension of the matrices, and the shape of the result."""


def _read_matmul(call: Call, matrices: Tensor) -> _Reading | None:
    if len(call.args) != 2 or not all(isinstance(each, Tensor) for each in call.args):
        return None
    left, right = call.args
    if left.ndim != right.ndim or left.ndim not in ((3,) if call.name == "bmm" else (3, 4)):
        return None
    if left is right or left.shape[:-2] != right.shape[:-2] or left.shape[-1] != right.shape[-2]:
        return None
    shape = (*left.shape[:-1], right.shape[-1])
    if right is matrices:
        return left, False, shape
    return (right, True, shape) if right.shape[-1] == 1 else None


def _read_einsum(call: Call, matrices: Tensor) -> _Reading | None:
    """Such as "ei,eio->eo" and "ehoi,ehi->eho"."""
    subscripts, output, operands = rowwise.einsum_parts(call) or ([], "", [])
    if len(operands) != 2 or not all(isinstance(each, Tensor) for each in operands):
        return None
    step = 1 if operands[1] is matrices else -1
    (x, _), (of_x, own) = operands[::step], subscripts[::step]
    if not (len(set(own)) == len(own) == matrices.ndim in (3, 4) and own.isalpha()):
        return None
    if {of_x, output} != {own[:-1], own[:-2] + own[-1]}:
        return None
    size_of = dict(zip(own, matrices.shape, strict=True))
    if x.shape != tuple(size_of[letter] for letter in of_x):
        return None
    return x, of_x != own[:-1], tuple(size_of[letter] for letter in output)


def _type_of_product(x: Tensor, blocks: Tensor) -> torch.dtype | None:
    """None if torch would refuse these types."""
    device, given = x.device.type, {x.dtype, blocks.dtype}
    if torch.is_autocast_enabled(device) and x.is_floating_point() and torch.float64 not in given:
        return torch.get_autocast_dtype(device)
    return x.dtype if len(given) == 1 else None
