"""Finds edges by their endpoints.

On the CPU a question is answered from the formats that exist. Only when those searches have read
as much as a CSR, or then a sorted index, costs to make is it made. Other devices use the index.
"""

import torch
from torch import Tensor

from edgewise._kernels.backend import converts_natively
from edgewise._kernels.coalesce import coalesce
from edgewise._kernels.find_edges import find_all_edges, find_first_edges
from edgewise._kernels.refusals import forbid_tracing, must_be_traced
from edgewise.errors import DGLError
from edgewise.structure.ranges import expand_ranges
from edgewise.structure.relation import Relation

# From this many keys and queries, ascending queries save more in cache misses than they cost.
_WORTH_SORTING = 2**15
# What each costs to make, in passes over the edges.
_CSR_PASSES, _INDEX_PASSES = 4, 64
# A look-up in the index takes as long as reading this many edges.
_EDGES_PER_LOOKUP = 64


def sorted_pairs(relation: Relation) -> tuple[Tensor, Tensor]:
    """One key per edge, ascending by (source, destination, id), and the edge ids in that order."""
    forbid_tracing()
    if relation.num_src * relation.num_dst >= 2**63:
        raise DGLError(
            f"Edges cannot be found by their endpoints among {relation.num_src} x "
            f"{relation.num_dst} nodes: the number of pairs overflows int64."
        )

    order = relation.plan("pair order", lambda: coalesce(relation).order)
    return relation.plan("pair keys", lambda: _keys(relation, *relation.endpoints(order))), order


def first_edges(relation: Relation, u: Tensor, v: Tensor) -> Tensor:
    """The lowest id of an edge from each u to its v, or -1 where there is none."""
    if must_be_traced():
        return _first_edges_by_sorting(relation, u, v)
    if relation.num_edges == 0:
        return torch.full_like(u, -1)
    if (name := _format_to_search(relation, u, v)) is not None:
        ids, read = find_first_edges(relation, name, u, v)
        _charge(relation, read, u)
        return ids
    keys, order = sorted_pairs(relation)
    wanted = _keys(relation, u, v)
    at = _search(keys, wanted).clamp_(max=relation.num_edges - 1)
    return order.index_select(0, at).masked_fill_(keys.index_select(0, at) != wanted, -1)


def edges_between(relation: Relation, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(src, dst, ids) of every edge from each u to its v."""
    if (name := _format_to_search(relation, u, v)) is not None:
        owners, ids, read = find_all_edges(relation, name, u, v)
        _charge(relation, read, u)
        return u.index_select(0, owners), v.index_select(0, owners), ids
    keys, order = sorted_pairs(relation)
    wanted = _keys(relation, u, v)
    starts, stops = _search(keys, torch.stack([wanted, wanted + 1], 1).view(-1)).view(-1, 2).T
    owners, at = expand_ranges(starts, stops - starts)
    return u.index_select(0, owners), v.index_select(0, owners), order.index_select(0, at)


def has_parallel_edges(relation: Relation) -> bool:
    """Whether two edges share both endpoints."""
    pairs = relation.plan(
        "number of pairs",
        lambda: torch.tensor(len(coalesce(relation).src), device=relation.device),
    )
    return int(pairs) < relation.num_edges


def _first_edges_by_sorting(relation: Relation, u: Tensor, v: Tensor) -> Tensor:
    """For a traced program. Listed after the edges, a pair is grouped behind those that it has."""
    (src, dst), count = relation.coo(), relation.num_edges
    ends = torch.cat([src, u]), torch.cat([dst, v])
    groups = coalesce(Relation.from_edges(*ends, relation.num_src, relation.num_dst))
    own = groups.new_ids().narrow(0, count, u.shape[0])
    first = groups.order.index_select(0, groups.starts.index_select(0, own))
    return first.masked_fill(first >= count, -1)


def _format_to_search(relation: Relation, u: Tensor, v: Tensor) -> str | None:
    """None if the index should answer."""
    if not (converts_natively(u) and relation.is_plain(u, v)):
        return None
    passes = relation.edges_searched // max(relation.num_edges, 1)
    if passes >= _INDEX_PASSES and relation.num_src * relation.num_dst < 2**63:
        return None
    for name in ("csr", "csc"):
        if name in relation.formats:
            return name
    # A CSR has an offset for every source, which is a waste if nearly all have no edge.
    suits_csr = "csr" in relation.allowed and relation.num_src < 16 * relation.num_edges
    return "csr" if suits_csr and passes >= _CSR_PASSES else "coo"


def _charge(relation: Relation, read: int, pairs: Tensor) -> None:
    relation.edges_searched += max(read - _EDGES_PER_LOOKUP * pairs.shape[0], 0)


def _search(keys: Tensor, wanted: Tensor) -> Tensor:
    if not keys.is_cpu or min(keys.shape[0], wanted.shape[0]) < _WORTH_SORTING:
        return torch.searchsorted(keys, wanted)
    wanted, order = wanted.sort()
    return torch.empty_like(order).scatter_(0, order, torch.searchsorted(keys, wanted))


def _keys(relation: Relation, u: Tensor, v: Tensor) -> Tensor:
    return torch.add(v.long(), u.long(), alpha=relation.num_dst)
