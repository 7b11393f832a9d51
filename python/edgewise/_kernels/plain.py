"""The primitives in standard torch ops, for programs that must run without Edgewise.

Unlike the portable path, these have no loops and no branches on rows or values, so that one trace
serves graphs of every size. They keep to ops that both of torch's ONNX exporters translate.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from edgewise._kernels.backend import accumulator
from edgewise._kernels.portable.dropout import drop
from edgewise._kernels.torch_private import (
    assert_on_device,
    is_dynamo_tracing,
    is_exporting,
    is_jit_tracing,
    is_onnx_exporting,
)


class Edges(NamedTuple):
    """A relation, from the arguments with which every op's schema begins."""

    layout: str
    first: Tensor
    second: Tensor
    edge_ids: Tensor | None
    num_src: int
    num_dst: int

    def count(self, side: str) -> int:
        return self.num_src if side == "u" else self.num_dst

    def ids(self, target: str) -> Tensor:
        """For each edge its source ("u"), destination ("v") or own id ("e"), as int64."""
        if target == "e":
            return torch.arange(self.second.shape[0], device=self.second.device)
        if self.layout == "coo":
            return (self.first if target == "u" else self.second).long()
        is_grouped = (self.layout == "csr") == (target == "u")
        ids = run_owners(self.first[1:], self.second.shape[0]) if is_grouped else self.second.long()
        return ids if self.edge_ids is None else ids.scatter(0, self.edge_ids.long(), ids)

    def gather(self, rows: Tensor, target: str) -> Tensor:
        return rows if target == "e" else rows.index_select(0, self.ids(target))

    def sum(self, messages: Tensor, onto: str) -> Tensor:
        return add_rows(messages, self.ids(onto), self.count(onto))

    def extreme(self, messages: Tensor, reduce: str, onto: str) -> Tensor:
        """The "max" or "min". A node without edges gets the type's opposite extreme."""
        if messages.is_floating_point():
            start = -torch.inf if reduce == "max" else torch.inf
        else:
            limits = torch.iinfo(messages.dtype)
            start = limits.min if reduce == "max" else limits.max
        best = messages.new_full((self.count(onto), *messages.shape[1:]), start)
        ids = _spread(self.ids(onto), messages)
        if is_jit_tracing() and is_onnx_exporting():
            return _ScatterExtreme.apply(best, ids, messages, reduce)
        return best.scatter_reduce(0, ids, messages, f"a{reduce}")


class _ScatterExtreme(torch.autograd.Function):
    """The older ONNX exporter's own `scatter_reduce` declares a result of the wrong rank."""

    @staticmethod
    def forward(_: Any, best: Tensor, ids: Tensor, messages: Tensor, reduce: str) -> Tensor:
        return best.scatter_reduce(0, ids, messages, f"a{reduce}")

    @staticmethod
    def symbolic(graph: Any, best: Any, ids: Any, messages: Any, reduce: str) -> Any:
        return graph.op("ScatterElements", best, ids, messages, axis_i=0, reduction_s=reduce)


def run_owners(ends: Tensor, total: int) -> Tensor:
    """For each of `total` rows, which run it is in, given where each run ends."""
    return count_ids(ends.long(), total + 1).cumsum(0).narrow(0, 0, total)


def count_ids(ids: Tensor, bound: int) -> Tensor:
    """How often each number below `bound` occurs, in the type of `ids`."""
    return add_rows(torch.ones_like(ids), ids.long(), bound)


def stable_order(keys: Tensor) -> Tensor:
    """`keys.argsort(stable=True)` for a vector of ids. ONNX has no word for stable."""
    # The newer exporter falls back on strict export, which does not say who called it.
    if not (is_exporting() if is_dynamo_tracing() else is_onnx_exporting()):
        return keys.argsort(stable=True)
    count = keys.shape[0]
    return (keys.long() * count + torch.arange(count, device=keys.device)).argsort()


def _column(values: Tensor, like: Tensor) -> Tensor:
    for _ in range(1, like.ndim):
        values = values.unsqueeze(1)
    return values


def _spread(ids: Tensor, like: Tensor) -> Tensor:
    return _column(ids, like).expand_as(like)


def add_rows(rows: Tensor, ids: Tensor, count: int) -> Tensor:
    """`count` sums, each of the `rows` with its number among the int64 `ids`."""
    # Not index_add: it becomes ONNX's ScatterND, whose threads race on repeated ids in onnxruntime.
    return rows.new_zeros((count, *rows.shape[1:])).scatter_add(0, _spread(ids, rows), rows)


def _wide(values: Tensor) -> Tensor:
    return _as_type(values, accumulator(values.dtype))


def _as_type(values: Tensor, dtype: torch.dtype) -> Tensor:
    return values if values.dtype == dtype else values.to(dtype)


def _messages(
    edges: Edges, lhs: Tensor, rhs: Tensor | None, combine: str, lhs_target: str, rhs_target: str
) -> Tensor:
    left = edges.gather(_wide(lhs), lhs_target)
    if rhs is None:
        return left
    right = edges.gather(_wide(rhs), rhs_target)
    if combine == "dot":
        return (left * right).sum(left.ndim - 1, keepdim=True)
    return getattr(torch, combine)(left, right)


# From here on, each function has the name and the arguments of an op.


def sddmm(edges: Edges, lhs: Tensor, *message: Any) -> Tensor:
    return _as_type(_messages(edges, lhs, *message), lhs.dtype)


def spmm(edges: Edges, lhs: Tensor, *args: Any) -> Tensor:
    *message, reduce, onto = args
    total = edges.sum(_messages(edges, lhs, *message), onto)
    if reduce == "mean":
        total = total / _column(degrees(edges, onto).to(total.dtype).clamp(min=1), total)
    return _as_type(total, lhs.dtype)


def spmm_extreme(edges: Edges, lhs: Tensor, *args: Any) -> tuple[Tensor, Tensor, Tensor]:
    rhs, combine, lhs_target, rhs_target, reduce, onto, winner_type = args
    messages = _messages(edges, lhs, rhs, combine, lhs_target, rhs_target)
    best = edges.extreme(messages, reduce, onto)
    if is_onnx_exporting() and messages.is_floating_point():  # Its scatter may pass over NaN.
        best = best + edges.sum(messages.masked_fill(~messages.isnan(), 0), onto)
    is_reached = _column(degrees(edges, onto) > 0, best)
    out = _as_type(torch.where(is_reached, best, torch.zeros_like(best)), lhs.dtype)
    unwanted = out.new_zeros((0, *out.shape[1:]), dtype=winner_type or torch.int32)
    if winner_type is None:
        return out, unwanted, unwanted.clone()
    # The first edge that holds the extreme wins. One past the last edge stands for none.
    ids, none = _spread(edges.ids("e"), messages), edges.second.shape[0]
    wins = (messages == edges.gather(best, onto)) | messages.isnan()
    first = torch.zeros_like(best, dtype=torch.int64) + none
    first = first.scatter_reduce(
        0, _spread(edges.ids(onto), messages), torch.where(wins, ids, ids * 0 + none), "amin"
    )

    def winners(target: str) -> Tensor:
        return torch.cat([edges.ids(target), ids.new_full((1,), -1)])[first].to(winner_type)

    return out, winners(lhs_target), unwanted if rhs is None else winners(rhs_target)


def scatter_winners(_: Edges, values: Tensor, winners: Tensor, shape: Sequence[int]) -> Tensor:
    # Row 0 takes what no edge won.
    wide = _wide(values)
    total = wide.new_zeros((shape[0] + 1, *wide.shape[1:])).scatter_add(0, winners.long() + 1, wide)
    return _as_type(total[1:].sum_to_size(shape), values.dtype)


def edge_softmax(edges: Edges, scores: Tensor, onto: str) -> Tensor:
    wide = _wide(scores)
    weights = (wide - edges.gather(edges.extreme(wide.detach(), "max", onto), onto)).exp()
    return _as_type(weights / edges.gather(edges.sum(weights, onto), onto), scores.dtype)


def attention_backward(edges: Edges, *args: Any) -> tuple[Tensor, ...]:
    query, key = _wide(args[0]), _wide(args[1])
    value, vector, edge_weight = (t if t is None else _wide(t) for t in args[2:5])
    seed, score, factor, dropout, _, _, grad, grad_weights, for_edge_weight = args[6:]
    at_src, at_dst = edges.gather(key, "u"), edges.gather(query, "v")
    if score == "dot":
        scores = (at_src * at_dst).sum(2) * factor
    else:
        hidden = leaky_relu(at_src + at_dst, factor)
        scores = (hidden if vector is None else hidden * vector).sum(2)
    softmax = edge_softmax(edges, scores, "v")
    kept = torch.ones_like(softmax)
    kept = kept if seed is None else drop(kept, dropout, seed)
    scale = kept if edge_weight is None else kept * edge_weight.unsqueeze(1)

    grad = edges.gather(_wide(grad), "v")
    d_weights = (grad * (at_src if value is None else edges.gather(value, "u"))).sum(2)
    d_weights = d_weights if grad_weights is None else d_weights + grad_weights
    d_value = edges.sum(grad * (softmax * scale).unsqueeze(2), "u")
    shares = softmax * scale * d_weights
    d_scores = (shares - softmax * edges.gather(edges.sum(shares, "v"), "v")).unsqueeze(2)
    if score == "dot":
        d_src, d_dst = d_scores * factor * at_dst, d_scores * factor * at_src
    else:
        d_hidden = d_scores if vector is None else d_scores * vector
        d_src = d_dst = torch.where(at_src + at_dst > 0, d_hidden, d_hidden * factor)
    d_key = edges.sum(d_src, "u")
    grads = (
        edges.sum(d_dst, "v"),
        d_key + d_value if value is None else d_key,
        None if value is None else d_value,
        None if vector is None else (d_scores * hidden).sum(0),
        (softmax * kept * d_weights).sum(1) if for_edge_weight else None,
    )
    like = args[0]
    return tuple(like.new_zeros(0) if t is None else _as_type(t, like.dtype) for t in grads)


def block_mm(edges: Edges, a: Tensor, b: Tensor) -> Tensor:
    # No step merges the rows with another dimension. Torch's check of that divides by their number.
    types = edges.ids("v")
    if not _has_few_types(edges, a):
        return _as_type((_wide(a).unsqueeze(3) * b.index_select(0, types)).sum(2), a.dtype)
    # The products with every type's matrix take less memory than a matrix for each row would.
    count, blocks, size_in, size_out = b.shape
    side_by_side = b.permute(1, 2, 0, 3).reshape(blocks, size_in, count * size_out)
    products = (a.transpose(0, 1) @ side_by_side).reshape(blocks, a.shape[0], count, size_out)
    own = types[None, :, None, None].expand(blocks, -1, 1, size_out)
    return products.gather(2, own).squeeze(2).transpose(0, 1).contiguous()


def block_outer(edges: Edges, a: Tensor, b: Tensor) -> Tensor:
    if not _has_few_types(edges, b):
        return _as_type(edges.sum(_wide(a).unsqueeze(3) * b.unsqueeze(2), "v"), a.dtype)
    is_of_type = torch.arange(edges.num_dst, device=a.device).unsqueeze(1) == edges.ids("v")
    chosen = torch.where(is_of_type[:, None, None, :], a.permute(1, 2, 0), 0)
    return chosen @ b.transpose(0, 1)


def _has_few_types(edges: Edges, rows: Tensor) -> bool:
    """A hint for choosing between two ways that are both right."""
    few = edges.num_dst < rows.shape[2]
    return not isinstance(few, torch.SymBool) and bool(few)


def typed_mm(edges: Edges, a: Tensor, b: Tensor) -> Tensor:
    return block_mm(edges, a.unsqueeze(1), b.unsqueeze(1)).squeeze(1)


def typed_outer(edges: Edges, a: Tensor, b: Tensor) -> Tensor:
    return block_outer(edges, a.unsqueeze(1), b.unsqueeze(1)).squeeze(1)


def convert(edges: Edges, to: str) -> tuple[Tensor, ...]:
    if to == "coo":
        arrays = [edges.ids("u"), edges.ids("v"), edges.second.new_zeros(0)]
    else:
        near, far = "uv" if to == "csr" else "vu"
        order, counts = stable_order(edges.ids(near)), degrees(edges, near).long()
        indptr = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        arrays = [indptr, edges.ids(far).index_select(0, order), order]
    return tuple(_as_type(ids, edges.second.dtype) for ids in arrays)


def degrees(edges: Edges, side: str) -> Tensor:
    return edges.sum(torch.ones_like(edges.second), side)


def require_in_edges(edges: Edges, message: str) -> Tensor:
    holds = (degrees(edges, "v") > 0).all()
    assert_on_device(holds, message)
    return torch.zeros_like(holds)
