"""The nearest and the farthest among points."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from edgewise._kernels.backend import context, core

# Distances are made and searched this many at a time: few enough to stay in a CPU's cache.
_CPU_BLOCK, _GPU_BLOCK = 1 << 19, 1 << 26
_LEAST_ROWS = 128  # fewer would leave the matrix product waiting for memory


def block_rows(points: Tensor, columns: int) -> int:
    """How many rows of a distance matrix with this many columns to make at a time."""
    return max((_CPU_BLOCK if points.is_cpu else _GPU_BLOCK) // max(columns, 1), _LEAST_ROWS)


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """(sets, n, m) from (sets, n, size) and (sets, m, size), by a matrix product."""
    return _squared_distances(x, y, y.square().sum(-1).unsqueeze(-2))


def _squared_distances(x: Tensor, y: Tensor, y_norms: Tensor) -> Tensor:
    return (x.square().sum(-1, keepdim=True) + y_norms).sub_(x @ y.mT, alpha=2)


def nearest_by_product(
    points: Tensor, sizes: Sequence[int], queries: Tensor, query_sizes: Sequence[int], k: int
) -> Tensor:
    """The ids of each query's `k` nearest points within its own set, the nearest first."""
    # Sets of one shape are searched together. Each is known by its first point and first query.
    groups: dict[tuple[int, int], list[tuple[int, int]]] = {}
    starts = zip(accumulate(sizes, initial=0), accumulate(query_sizes, initial=0), strict=True)
    for size, asking, firsts in zip(sizes, query_sizes, starts, strict=False):
        if asking:
            groups.setdefault((size, asking), []).append(firsts)
    with torch.autocast(points.device.type, enabled=False):
        if len(sizes) == 1:
            return _nearest_in_sets(points[None], queries[None], k)[0]
        found = torch.empty(queries.shape[0], k, dtype=torch.int64, device=points.device)
        for (size, asking), members in groups.items():
            if len(members) == 1:
                ((first, row),) = members
                rows: Tensor | slice = slice(row, row + asking)
                ids = _nearest_in_sets(points[None, first : first + size], queries[None, rows], k)
                found[rows] = ids[0].add_(first)
                continue
            offsets, query_offsets = found.new_tensor(members).T.unsqueeze(2)
            rows = query_offsets + torch.arange(asking, device=found.device)
            own = points[offsets + torch.arange(size, device=found.device)]
            found[rows] = _nearest_in_sets(own, queries[rows], k).add_(offsets.unsqueeze(2))
    return found


def _nearest_in_sets(points: Tensor, queries: Tensor, k: int) -> Tensor:
    count, asking = queries.shape[:2]
    rows, norms = block_rows(points, points.shape[1]), points.square().sum(-1).unsqueeze(1)
    if count * asking <= rows:
        return _squared_distances(queries, points, norms).topk(k, largest=False).indices
    ids = torch.empty(count, asking, k, dtype=torch.int64, device=points.device)
    step = max(rows // asking, 1)
    for sets in (slice(i, i + step) for i in range(0, count, step)):
        for part in (slice(i, i + rows) for i in range(0, asking, rows)):
            distances = _squared_distances(queries[sets, part], points[sets], norms[sets])
            ids[sets, part] = distances.topk(k, largest=False).indices
    return ids


def nearest_by_search(
    points: Tensor,
    sizes: Sequence[int],
    queries: Tensor,
    query_sizes: Sequence[int],
    k: int,
    use_tree: bool,
) -> Tensor:
    """The same from differences, on the CPU. Without a k-d tree, each row is in heap order."""
    ids = points.new_empty(queries.shape[0], k, dtype=torch.int64)
    counts = ids.new_tensor(sizes)
    query_counts = counts if query_sizes is sizes else ids.new_tensor(query_sizes)
    core.nearest_points(context(points), (points, counts), (queries, query_counts), use_tree, ids)
    return ids


def farthest_points(points: Tensor, picks: Tensor) -> Tensor:
    """Completes the first column of `picks`, for each of (sets, points, size). Runs on the CPU."""
    picks = picks.cpu().contiguous()
    core.farthest_points(context(picks), points.cpu(), picks)
    return picks if points.is_cpu else picks.to(points.device)
