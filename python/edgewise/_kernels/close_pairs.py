"""The close pairs in one set of points with many coordinates, where cell lists do not help."""

import math

import torch
from torch import Tensor

from edgewise._kernels.backend import has_kernels_for
from edgewise._kernels.coalesce import coalesce
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.points import block_rows, centred, close_pairs

COMPUTE_MODES = (
    "donot_use_mm_for_euclid_dist",
    "use_mm_for_euclid_dist",
    "use_mm_for_euclid_dist_if_necessary",
)
# A k-d tree beats comparing all pairs with this many points, so few dimensions, and so small a
# share of the pairs within reach.
_TREE_POINTS, _TREE_DIMENSIONS, _TREE_SHARE = 400, 8, 0.05
_PROBES = 16
_KERNEL_DIMENSIONS = 16  # with more, the rows that a warp compares lie too far apart
_ROUNDING = 1 + 1e-5


def pairs_within(
    points: Tensor, r: float, p: float, loops: bool, mode: str, with_lengths: bool
) -> tuple[Tensor, ...]:
    """The sources and destinations in ascending order, and then their lengths if asked for."""
    if _suits_tree(points, r, p):
        return _by_tree(points, r, p, loops)
    is_narrow = points.shape[1] <= _KERNEL_DIMENSIONS
    if p == 2 and points.is_cuda and is_narrow and has_kernels_for(points):
        return _by_kernel(points, r, loops)
    if p == 2 and mode != COMPUTE_MODES[0]:
        return _by_product(points, r, loops)
    return _by_comparison(points, r, p, loops, COMPUTE_MODES[0], with_lengths)


def _lengths(x: Tensor, src: Tensor, dst: Tensor, p: float) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(
        x.index_select(0, src) - x.index_select(0, dst), p, 1
    )
    return lengths


def _suits_tree(points: Tensor, r: float, p: float) -> bool:
    count, size = points.shape
    if not (points.is_cpu and count >= _TREE_POINTS and 0 < size <= _TREE_DIMENSIONS and p >= 1):
        return False
    within = torch.cdist(points[:: count // _PROBES], points, p, COMPUTE_MODES[0]) <= r
    return int(within.sum()) < _TREE_SHARE * within.numel()


def _by_tree(points: Tensor, r: float, p: float, loops: bool) -> tuple[Tensor, ...]:
    from scipy.spatial import KDTree

    # The tree works in float64. The points' own type decides about those on the boundary.
    pairs = KDTree(points.numpy()).query_pairs(r * _ROUNDING, p, output_type="ndarray")
    low, high = torch.from_numpy(pairs).long().T
    lengths = _lengths(points, low, high, p)
    kept = (lengths <= r).nonzero().squeeze(1)
    low, high, lengths = low[kept], high[kept], lengths[kept]
    count = points.shape[0]
    own = torch.arange(count if loops else 0, device=points.device)
    src, dst = torch.cat([low, high, own]), torch.cat([high, low, own])
    edges = coalesce(Layouts("coo", src, dst, None, count, count))
    return edges.src, edges.dst, torch.cat([lengths, lengths, own * 0.0])[edges.order]


def _by_kernel(points: Tensor, r: float, loops: bool) -> tuple[Tensor, ...]:
    """The kernel finds the candidates, with room for its rounding, and holds no matrix."""
    src, dst = close_pairs(points, r * _ROUNDING)
    lengths = _lengths(points, src, dst, 2)
    kept = ((lengths <= r) & ((src != dst) | loops)).nonzero().squeeze(1)
    return src[kept], dst[kept], lengths[kept]


def _by_product(points: Tensor, r: float, loops: bool) -> tuple[Tensor, ...]:
    """Products find the candidates, with room for their rounding. Differences decide."""
    wide, size = centred(points), points.shape[1]
    largest = float(wide.square().sum(1).max()) if len(wide) else 0
    error = 4 * (size + 4) * torch.finfo(wide.dtype).eps * largest
    reach = math.sqrt(r * r + error) * _ROUNDING
    src, dst = _by_comparison(wide, reach, 2, loops, COMPUTE_MODES[1], False)
    rows = block_rows(points, size)
    pieces = zip(src.split(rows), dst.split(rows), strict=True)
    lengths = torch.cat([_lengths(points, u, v, 2) for u, v in pieces])
    kept = (lengths <= r).nonzero().squeeze(1)
    return src[kept], dst[kept], lengths[kept]


def _by_comparison(
    points: Tensor, r: float, p: float, loops: bool, mode: str, with_lengths: bool
) -> tuple[Tensor, ...]:
    count, rows = points.shape[0], block_rows(points, points.shape[0])
    blocks = []
    for i, block in enumerate(points.split(rows) if count > rows else [points]):
        distances = torch.cdist(block, points, p, mode)
        distances.diagonal(i * rows).fill_(0 if loops else torch.nan)
        src, dst = (distances <= r).nonzero(as_tuple=True)
        lengths = [distances[src, dst]] if with_lengths else []
        blocks.append((src + i * rows if i else src.contiguous(), dst.contiguous(), *lengths))
    return blocks[0] if len(blocks) == 1 else tuple(map(torch.cat, zip(*blocks, strict=True)))
