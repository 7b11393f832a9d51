"""A relational layer's step: each node sums, over the relations, its neighbours times a matrix.

Where few edges share a pair of a relation and a node, a row for each pair costs more than the
arithmetic. The CPU then keeps those rows in its cache: see edgewise/typed_sum.h.
"""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import tracing
from edgewise._kernels.aggregate import aggregate
from edgewise._kernels.backend import WIDE_FLOATS, context, core, dense, runs_natively
from edgewise._kernels.block_products import block_mm, block_outer
from edgewise._kernels.compact_rows import grouped
from edgewise._kernels.layouts import GROUPED_BY
from edgewise._kernels.messages import sddmm, spmm
from edgewise._kernels.torch_private import in_forward_mode, is_plain
from edgewise.structure.relation_set import RelationSet

# The matrices' gradient sums the edges again, which more edges for a pair would not repay.
_MOST_EDGES_PER_PAIR = 4
# With fewer pairs for each row of a matrix, the matrices take more time than the pairs' rows.
_LEAST_PAIRS_PER_LINE = 2
# With fewer numbers into and out of the products, a second set of pairs costs more than it spares.
_LEAST_ELEMENTS = 1 << 21
# Up to so many times the other end's pairs, an end's own are the faster way to reach it.
_MOST_PAIRS_RATIO = 1.5


def typed_sum(
    relations: RelationSet, features: Tensor, scales: Tensor | None, matrices: Tensor
) -> Tensor | None:
    """For each destination, the sum of `scale * features[source] @ matrices[relation]`.

    None unless that is faster in one call, and all are plain CPU floats of fitting shapes.

    Args:
        relations: The edges.
        features: A row for each source.
        scales: None, or a column with a number for each edge.
        matrices: (relations, in, out), or (relations, blocks, in, out) if block-diagonal.
    """
    blocks = _as_blocks(matrices)
    if not _are_usual(relations, features, scales, blocks):
        return None
    return _in_one_call(relations, features, scales, blocks)


def _in_one_call(
    relations: RelationSet, features: Tensor, scales: Tensor | None, blocks: Tensor
) -> Tensor | None:
    """`typed_sum` of operands that are known to be usual."""
    num_edges = relations.relation_ids.shape[0]
    if not (
        _are_many(num_edges, blocks)
        and (scales is None or not scales.requires_grad)
        and core.suits_typed_product(features.new_empty(0), *blocks.shape[2:], 0, 1)
    ):
        return None
    pairs = relations.num_pairs("v")
    if num_edges > _MOST_EDGES_PER_PAIR * pairs or not _are_many(pairs, blocks):
        return None
    return _TypedSum.apply(relations, features, scales, blocks)


def sum_by_destination(
    relations: RelationSet, features: Tensor, scales: Tensor | None, matrices: Tensor
) -> Tensor | None:
    """`typed_sum` by any way that sums first, or None if multiplying first is faster."""
    blocks, ends = _as_blocks(matrices), relations.ends
    if not _are_usual(relations, features, scales, blocks):
        return None
    # Finding the destinations' pairs takes time too, and the graph may serve a single step.
    num_edges = relations.relation_ids.shape[0]
    is_narrowing = 2 * ends["v"].total <= ends["u"].total
    is_large = num_edges * blocks.shape[1] * sum(blocks.shape[2:]) >= _LEAST_ELEMENTS
    if not (is_large and (is_narrowing or _are_many(num_edges, blocks))):
        return None
    if not _has_few_pairs(relations, "v"):
        return None
    out = _in_one_call(relations, features, scales, blocks)
    if out is not None or _has_few_pairs(relations, "u"):
        return out
    pairs = relations.pairs("v", "pairs")
    products = block_mm(pairs.relations, _sums(relations, features, scales, blocks), blocks)
    return spmm(pairs.nodes, products.flatten(1), None, "copy", "e", "e", "sum", "v")


def _as_blocks(matrices: Tensor) -> Tensor:
    return matrices.unsqueeze(1) if matrices.ndim == 3 else matrices


def _are_usual(
    relations: RelationSet, features: Tensor, scales: Tensor | None, blocks: Tensor
) -> bool:
    given = features, scales, blocks
    return (
        all(t is None or (isinstance(t, Tensor) and t.is_cpu) for t in given)
        and all(t is None or (t.dtype, t.layout) == (blocks.dtype, torch.strided) for t in given)
        and is_plain(*given)
        and features.dtype in WIDE_FLOATS
        and features.shape == (relations.ends["u"].total, blocks.shape[1] * blocks.shape[2])
        and (scales is None or scales.shape == (relations.relation_ids.shape[0], 1))
        and blocks.numel() > 0
        and runs_natively(features)
        and not (in_forward_mode() or torch.is_autocast_enabled("cpu"))
    )


def _are_many(pairs: int, blocks: Tensor) -> bool:
    return pairs >= _LEAST_PAIRS_PER_LINE * blocks.shape[0] * blocks.shape[2]


def _has_few_pairs(relations: RelationSet, end: str) -> bool:
    other = "v" if end == "u" else "u"
    return relations.num_pairs(end) <= _MOST_PAIRS_RATIO * relations.num_pairs(other)


def _pairs(relations: RelationSet, end: str, scales: Tensor | None) -> tuple[Any, ...]:
    """The pairs at the `end` "u" or "v", as the extension takes them."""
    pairs = relations.pairs(end, "pairs")
    edges = relations.edges("nodes", "pairs") if end == "v" else relations.edges("pairs", "nodes")
    by_pair = grouped(edges, GROUPED_BY[end], reads_edge_ids=scales is not None)
    return by_pair, pairs.relations.native("csc"), pairs.nodes.coo()[1], dense(scales)


def _sum_onto(
    relations: RelationSet, onto: str, rows: Tensor, scales: Tensor | None, blocks: Tensor
) -> Tensor:
    out = rows.new_empty(relations.ends[onto].total, blocks.shape[1] * blocks.shape[3])
    transposed = not blocks.is_contiguous()
    matrices = (blocks.mT if transposed else blocks).contiguous()
    with tracing.recording("typed_sum", rows.device, True):
        pairs, values = _pairs(relations, onto, scales), _in_blocks(rows.contiguous(), blocks)
        core.typed_sum(context(rows), pairs, values, matrices, transposed, _in_blocks(out, blocks))
    return out


def _in_blocks(rows: Tensor, blocks: Tensor) -> Tensor:
    return rows.reshape(rows.shape[0], blocks.shape[1], rows.shape[1] // blocks.shape[1])


class _TypedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, relations: RelationSet, features: Tensor, scales: Tensor | None, blocks: Tensor
    ) -> Tensor:
        ctx.relations = relations
        ctx.save_for_backward(features if ctx.needs_input_grad[3] else None, scales, blocks)
        return _sum_onto(relations, "v", features, scales, blocks)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        relations, (features, scales, blocks) = ctx.relations, ctx.saved_tensors
        (grad,), of_features, of_blocks = grads, None, None
        is_final = is_plain(grad) and not (torch.is_grad_enabled() or in_forward_mode())
        if ctx.needs_input_grad[1]:
            if is_final and _has_few_pairs(relations, "u"):
                of_features = _sum_onto(relations, "u", grad, scales, blocks.mT)
            else:
                of_features = _gradient_of_features(relations, grad, scales, blocks)
        if features is not None and is_final:
            of_blocks = blocks.new_empty(blocks.shape)
            with tracing.recording("typed_sum_outer", grad.device, True):
                sides = (_in_blocks(rows.contiguous(), blocks) for rows in (features, grad))
                pairs = _pairs(relations, "v", scales)
                core.typed_sum_outer(context(grad), pairs, *sides, of_blocks)
        elif features is not None:
            types = relations.pairs("v", "pairs").relations
            sums = _sums(relations, features, scales, blocks)
            of_blocks = block_outer(types, sums, _of_pairs(relations, grad, blocks))
        return None, of_features, None, of_blocks


def _gradient_of_features(
    relations: RelationSet, grad: Tensor, scales: Tensor | None, blocks: Tensor
) -> Tensor:
    """Through a row for each pair of the destinations, by ops that have derivatives."""
    types = relations.pairs("v", "pairs").relations
    sent = block_mm(types, _of_pairs(relations, grad, blocks), blocks.mT)
    sent = sent.reshape(sent.shape[0], blocks.shape[1] * blocks.shape[2])
    return aggregate(relations.edges("nodes", "pairs"), sent, scales, None, 0.0, 0.0, "u")


def _of_pairs(relations: RelationSet, grad: Tensor, blocks: Tensor) -> Tensor:
    nodes = relations.pairs("v", "pairs").nodes
    return _in_blocks(sddmm(nodes, grad, None, "copy", "v", "e"), blocks)


def _sums(
    relations: RelationSet, features: Tensor, scales: Tensor | None, blocks: Tensor
) -> Tensor:
    edges = relations.edges("nodes", "pairs")
    return _in_blocks(aggregate(edges, features, scales, None, 0.0, 0.0, "v"), blocks)
