"""The nearest and the farthest among points."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate

import torch
from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.sampling.memory import kernel_device
from edgewise._kernels.sampling.outputs import Outputs
from edgewise.errors import DGLError

# Distances are made and searched this many at a time: few enough to stay in a CPU's cache.
_CPU_BLOCK, _GPU_BLOCK = 1 << 19, 1 << 26
_TREE_DIMENSIONS = 8  # beyond this a k-d tree visits most of its leaves
_TREE_QUERIES = 128  # fewer in a set would not repay the building of its tree
_FEW_COORDINATES = 256  # in a set so small, differences cost less than checking products does
_LEAST_ROWS = 128  # fewer would leave the matrix product waiting for memory


def block_rows(points: Tensor, columns: int) -> int:
    """How many rows of a distance matrix with this many columns to make at a time."""
    return max((_CPU_BLOCK if points.is_cpu else _GPU_BLOCK) // max(columns, 1), _LEAST_ROWS)


def centred(points: Tensor) -> Tensor:
    """(..., points, size) about their mean, in float64 if the device has it.

    A distance from a product is a difference of squared norms, and has an error in proportion to
    them. From these points, it is as good as one from float32 differences.
    """
    wide = _widest(points)
    return wide - wide.detach().mean(-2, keepdim=True)


def squared_distances(x: Tensor) -> Tensor:
    """(sets, n, n) from (sets, n, size), by a matrix product. Integers give int64."""
    wide = centred(x) if x.is_floating_point() else x.long()
    if not (x.is_floating_point() or x.is_cpu):  # A GPU has no matrix product of integers.
        total = wide.new_zeros(*x.shape[:-1], x.shape[-2])
        for axis in wide.unbind(-1):
            total += (axis.unsqueeze(-1) - axis.unsqueeze(-2)).square_()
        return total
    with _without_autocast(x):
        distances = _squared_distances(wide, wide, wide.square().sum(-1).unsqueeze(-2))
    return distances.clamp(min=0).to(x.dtype) if x.is_floating_point() else distances


def _widest(points: Tensor) -> Tensor:
    return points if points.is_mps else points.double()


def _without_autocast(like: Tensor) -> AbstractContextManager[object]:
    return nullcontext() if like.is_meta else torch.autocast(like.device.type, enabled=False)


def _squared_distances(x: Tensor, y: Tensor, y_norms: Tensor) -> Tensor:
    return (x.square().sum(-1, keepdim=True) + y_norms).sub_(x @ y.mT, alpha=2)


def nearest_in_sets(
    points: Tensor,
    sizes: list[int],
    queries: Tensor,
    query_sizes: list[int],
    k: int,
    algorithm: str,
) -> Tensor:
    """A row of ids for each query. Where its set is too small to fill the row, -1 follows."""
    searched = {size for size, asking in zip(sizes, query_sizes, strict=True) if asking}
    widths = sorted({min(size, k) for size in searched})
    if len(widths) == 1:
        return _search(points, sizes, queries, query_sizes, widths[0], algorithm)
    # The sets that can give the same number of neighbours are searched together.
    found = torch.full((len(queries), widths[-1]), -1, device=points.device)
    counts, query_counts = (torch.tensor(each, device="cpu") for each in (sizes, query_sizes))
    for width in widths:
        is_own = counts.clamp(max=k) == width
        ids, rows = (
            is_own.repeat_interleave(each).nonzero().squeeze(1).to(points.device)
            for each in (counts, query_counts)
        )
        own, asking = counts[is_own].tolist(), query_counts[is_own].tolist()
        found[rows, :width] = ids[
            _search(points[ids], own, queries[rows], asking, width, algorithm)
        ]
    return found


def _search(
    points: Tensor,
    sizes: list[int],
    queries: Tensor,
    query_sizes: list[int],
    k: int,
    algorithm: str,
) -> Tensor:
    if algorithm == "nn-descent":  # It may be approximate, so any exact search will do.
        algorithm = "kd-tree" if points.shape[1] <= _TREE_DIMENSIONS else "bruteforce-blas"
    if algorithm == "bruteforce-blas" and _suits_a_tree(points, len(sizes), len(queries)):
        algorithm = "kd-tree"
    if algorithm == "bruteforce-blas" or not points.is_cpu:
        return nearest_by_product(points, sizes, queries, query_sizes, k)
    return nearest_by_search(points, sizes, queries, query_sizes, k, algorithm == "kd-tree")


def _suits_a_tree(points: Tensor, sets: int, queries: int) -> bool:
    """Whether a tree gives the answer of products sooner. A grid's ties would differ."""
    return (
        points.is_cpu
        and points.shape[1] <= _TREE_DIMENSIONS
        and queries >= min(_TREE_QUERIES * sets, len(points))
        and not _are_small_integers(points[None])
    )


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
    with _without_autocast(points):
        if len(sizes) == 1:
            return _nearest_in_equal_sets(points[None], queries[None], k)[0]
        found = torch.empty(queries.shape[0], k, dtype=torch.int64, device=points.device)
        for (size, asking), members in groups.items():
            if len(members) == 1:
                ((first, row),) = members
                rows: Tensor | slice = slice(row, row + asking)
                ids = _nearest_in_equal_sets(
                    points[None, first : first + size], queries[None, rows], k
                )
                found[rows] = ids[0].add_(first)
                continue
            offsets, query_offsets = found.new_tensor(members).T.unsqueeze(2)
            rows = query_offsets + torch.arange(asking, device=found.device)
            own = points[offsets + torch.arange(size, device=found.device)]
            found[rows] = _nearest_in_equal_sets(own, queries[rows], k).add_(offsets.unsqueeze(2))
    return found


def _nearest_in_equal_sets(points: Tensor, queries: Tensor, k: int) -> Tensor:
    """(sets, queries, k) ids from (sets, points, size) and (sets, queries, size)."""
    if not points.is_cpu:  # Looking for doubtful rows would wait for the device.
        points, queries = _widest(points), _widest(queries)
        centre = points.mean(1, keepdim=True)
        return _least_products(points - centre, queries - centre, k)[1]
    count, size, width = points.shape
    if size * width <= _FEW_COORDINATES and count * queries.shape[1] * size <= _CPU_BLOCK:
        distances = torch.cdist(queries, points, compute_mode="donot_use_mm_for_euclid_dist")
        return distances.topk(k, largest=False).indices
    if _are_small_integers(points) and _are_small_integers(queries):
        return _least_products(points, queries, k)[1]
    centre = points.mean(1, keepdim=True)
    near = queries - centre
    distances, ids = _least_products(points - centre, near, k)
    # A neighbour's squared norm is at most twice the query's plus twice their distance. Errors
    # add up like a random walk. Where a gap is smaller than they are, only differences can tell.
    rounding = (4 + math.sqrt(width)) * torch.finfo(points.dtype).eps
    error = (1.5 * near.square().sum(2) + distances[..., k - 1].abs()) * rounding
    is_doubtful = ~(distances.diff() > error.unsqueeze(2)).all(2)
    if is_doubtful.any():
        ids[is_doubtful] = _nearest_by_differences(points, queries, is_doubtful, k)
    return ids


def _are_small_integers(points: Tensor) -> bool:
    """Whether products of these points are exact, as on a grid, whose many ties are real."""
    if not points.numel() or points[0, -1].frac().any() or points.frac().any():
        return False
    return float(points.square().sum(2).max()) < 0.5 / torch.finfo(points.dtype).eps


def _least_products(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """(the `k` + 1 least squared distances, the ids of the first `k`), by matrix products."""
    count, asking = queries.shape[:2]
    rows, norms = block_rows(points, points.shape[1]), points.square().sum(-1).unsqueeze(1)
    least = points.new_empty(count, asking, k + 1)
    ids = torch.empty(count, asking, k, dtype=torch.int64, device=points.device)
    step = max(rows // asking, 1)
    for sets in (slice(i, i + step) for i in range(0, count, step)):
        for part in (slice(i, i + rows) for i in range(0, asking, rows)):
            distances = _squared_distances(queries[sets, part], points[sets], norms[sets])
            least[sets, part, :k], ids[sets, part] = distances.topk(k, largest=False)
            least[sets, part, k] = distances.scatter_(2, ids[sets, part], torch.inf).amin(2)
    return least, ids


def _nearest_by_differences(points: Tensor, queries: Tensor, wanted: Tensor, k: int) -> Tensor:
    """The rows of `_nearest_in_equal_sets` that the mask `wanted` marks."""
    count, size = points.shape[:2]
    flat, asking = points.flatten(0, 1).contiguous(), queries[wanted]
    # Scanning leaves each row in heap order. A tree sorts it, and in few dimensions is faster.
    use_tree = points.shape[2] <= _TREE_DIMENSIONS and len(asking) > _TREE_QUERIES * count
    ids = nearest_by_search(flat, [size] * count, asking, wanted.sum(1).tolist(), k, use_tree)
    if not use_tree:
        rows = max(_CPU_BLOCK // (k * max(points.shape[2], 1)), 1)
        for found, own in zip(ids.split(rows), asking.split(rows), strict=True):
            order = (flat[found] - own.unsqueeze(1)).square_().sum(2).argsort(stable=True)
            found.copy_(found.gather(1, order))
    return ids % size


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
    """Completes the first column of `picks`, for each of (sets, points, size)."""
    device = kernel_device(points)
    # The CPU's kernel checks as it goes.
    if device.type != "cpu" and not points.isfinite().all():
        raise DGLError("The points hold NaN or infinite coordinates.")
    picks = picks.to(device).contiguous()
    core.farthest_points(context(picks), points.to(device), picks)
    return picks.to(points.device)


def close_pairs(points: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """The ordered pairs of rows within a Euclidean `radius`, loops included, found by a GPU."""
    made = Outputs(points.device)
    core.close_pairs(context(points), points, radius, made)
    return made[0], made[1]
