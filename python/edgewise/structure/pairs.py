"""Finds edges by their endpoints, in an index that is sorted once and then cached."""

import torch
from torch import Tensor

from edgewise._kernels.coalesce import coalesce
from edgewise.errors import DGLError
from edgewise.structure.adjacency import Adjacency
from edgewise.structure.ranges import expand_ranges

# From this many keys and queries, ascending queries save more in cache misses than they cost.
_WORTH_SORTING = 2**15


def sorted_pairs(adjacency: Adjacency) -> tuple[Tensor, Tensor]:
    """One key per edge, ascending by (source, destination, id), and the edge ids in that order."""
    if adjacency.num_src * adjacency.num_dst >= 2**63:
        raise DGLError(
            f"Edges cannot be found by their endpoints among {adjacency.num_src} x "
            f"{adjacency.num_dst} nodes: the number of pairs overflows int64."
        )

    order = adjacency.plan("pair order", lambda: coalesce(adjacency).order)
    return adjacency.plan("pair keys", lambda: _keys(adjacency, *adjacency.endpoints(order))), order


def first_edges(adjacency: Adjacency, u: Tensor, v: Tensor) -> Tensor:
    """The lowest id of an edge from each u to its v, or -1 where there is none."""
    if adjacency.num_edges == 0:
        return torch.full_like(u, -1)
    keys, order = sorted_pairs(adjacency)
    wanted = _keys(adjacency, u, v)
    at = _search(keys, wanted).clamp_(max=adjacency.num_edges - 1)
    return order.index_select(0, at).masked_fill_(keys.index_select(0, at) != wanted, -1)


def edges_between(adjacency: Adjacency, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(src, dst, ids) of every edge from each u to its v."""
    keys, order = sorted_pairs(adjacency)
    wanted = _keys(adjacency, u, v)
    starts, stops = _search(keys, torch.stack([wanted, wanted + 1], 1).view(-1)).view(-1, 2).T
    owners, at = expand_ranges(starts, stops - starts)
    return u.index_select(0, owners), v.index_select(0, owners), order.index_select(0, at)


def has_parallel_edges(adjacency: Adjacency) -> bool:
    """Whether two edges share both endpoints."""
    pairs = adjacency.plan(
        "number of pairs",
        lambda: torch.tensor(len(coalesce(adjacency).src), device=adjacency.device),
    )
    return int(pairs) < adjacency.num_edges


def _search(keys: Tensor, wanted: Tensor) -> Tensor:
    if not keys.is_cpu or min(keys.shape[0], wanted.shape[0]) < _WORTH_SORTING:
        return torch.searchsorted(keys, wanted)
    wanted, order = wanted.sort()
    return torch.empty_like(order).scatter_(0, order, torch.searchsorted(keys, wanted))


def _keys(adjacency: Adjacency, u: Tensor, v: Tensor) -> Tensor:
    return torch.add(v.long(), u.long(), alpha=adjacency.num_dst)
