"""Graphs that join each point to its nearest neighbours."""

import warnings
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import point_ops
from edgewise._kernels.points import nearest_in_sets, squared_distances
from edgewise._kernels.torch_private import is_plain
from edgewise.errors import DGLError, DGLWarning
from edgewise.features.frame import Frame
from edgewise.geometry.coordinates import as_coordinates
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import set_batch
from edgewise.ops.arguments import check_choice
from edgewise.structure.ids import IdArray, as_count, as_ids
from edgewise.structure.membership import Membership
from edgewise.structure.relation import Relation
from edgewise.structure.schema import HOMOGENEOUS

_ALGORITHMS = ("bruteforce-blas", "bruteforce", "bruteforce-sharemem", "kd-tree", "nn-descent")


def knn_graph(
    x: Tensor,
    k: int,
    algorithm: str = "bruteforce-blas",
    dist: str = "euclidean",
    exclude_self: bool = False,
) -> DGLGraph:
    """The graph in which each point has edges from its nearest.

    Args:
        x: (points, size), or (sets, points, size) for a batch of graphs.
        k: The number of neighbours.
        algorithm: "bruteforce-blas" goes by matrix products, "bruteforce" by differences, and
            "kd-tree" suits points of few dimensions. All are exact. Default: "bruteforce-blas".
        dist: "euclidean" or "cosine". Default: "euclidean".
        exclude_self: Whether a point is no neighbour of itself. Default: False.

    Returns:
        A graph whose edges come destination by destination.

    >>> dgl.knn_graph(torch.tensor([[0.0], [1.0], [5.0]]), 1, exclude_self=True).edges()
    (tensor([1, 0, 1]), tensor([0, 1, 2]))
    """
    x = as_coordinates(x, (2, 3), "x", "knn_graph")
    if not is_plain(x):
        sets = x if x.dim() == 3 else x.unsqueeze(0)
        return _traced_graph(sets, None, k, algorithm, dist, exclude_self, "knn_graph")
    sizes = [x.shape[-2]] * (x.shape[0] if x.dim() == 3 else 1)
    return _graph(x.flatten(0, -2), sizes, k, algorithm, dist, exclude_self, "knn_graph")


def segmented_knn_graph(
    x: Tensor,
    k: int,
    segs: IdArray,
    algorithm: str = "bruteforce-blas",
    dist: str = "euclidean",
    exclude_self: bool = False,
) -> DGLGraph:
    """Like `knn_graph`, for a batch of sets of different sizes.

    Args:
        x: (points, size).
        k: The number of neighbours. In a set that is too small for it, a point gets all there are.
        segs: The number of consecutive rows of `x` in each set.
        algorithm: "bruteforce-blas" goes by matrix products, "bruteforce" by differences, and
            "kd-tree" suits points of few dimensions. All are exact. Default: "bruteforce-blas".
        dist: "euclidean" or "cosine". Default: "euclidean".
        exclude_self: Whether a point is no neighbour of itself. Default: False.

    Returns:
        A batch with a graph for each set.

    >>> dgl.segmented_knn_graph(torch.rand(7, 3), 2, [3, 4]).batch_num_edges()
    tensor([6, 8])
    """
    caller = "segmented_knn_graph"
    x = as_coordinates(x, (2,), "x", caller)
    if not is_plain(x):
        sizes = as_ids(segs, torch.int64, x.device, "segs", caller)
        return _traced_graph(x.unsqueeze(0), sizes, k, algorithm, dist, exclude_self, caller)
    return _graph(x, _sizes(segs, x, "segs", caller), k, algorithm, dist, exclude_self, caller)


def knn(
    k: int,
    x: Tensor,
    x_segs: IdArray,
    y: Tensor | None = None,
    y_segs: IdArray | None = None,
    algorithm: str = "bruteforce",
    dist: str = "euclidean",
) -> Tensor:
    """The nearest points to each query, as two rows of ids: into the queries, and into `x`.

    Args:
        k: The number of neighbours. In a set that is too small for it, a query gets all there are.
        x: The points, of shape (points, size).
        x_segs: The number of consecutive rows of `x` in each set.
        y: The queries. By default, `x`.
        y_segs: The number of consecutive queries for each set. By default, `x_segs`.
        algorithm: As for `knn_graph`. Default: "bruteforce".
        dist: "euclidean" or "cosine". Default: "euclidean".

    Returns:
        A tensor of shape (2, pairs), query by query.

    >>> dgl.knn(1, torch.tensor([[0.0], [5.0]]), [2], torch.tensor([[4.0]]), [1]).tolist()
    [[0], [1]]
    """
    x = as_coordinates(x, (2,), "x", "knn")
    sizes = query_sizes = _sizes(x_segs, x, "x_segs", "knn")
    if y is not None or y_segs is not None:
        if y_segs is None:
            raise DGLError("knn: y needs y_segs, the number of queries for each set.")
        y = x if y is None else as_coordinates(y, (2,), "y", "knn")
        query_sizes = _sizes(y_segs, y, "y_segs", "knn")
        if (y.shape[1], y.device, len(query_sizes)) != (x.shape[1], x.device, len(sizes)):
            raise DGLError("knn: x and y must match in width, device and number of segments.")
        wider = torch.promote_types(x.dtype, y.dtype)
        x, y = x.to(wider), y.to(wider)
    else:
        y = x
    found = _nearest(x, sizes, y, query_sizes, _count(k, "knn"), algorithm, dist, "knn")
    pairs = torch.stack([_row_ids(found), found.view(-1)])
    if min(sizes) < found.shape[1]:
        pairs = pairs[:, pairs[1] >= 0]
    return pairs.int() if getattr(x_segs, "dtype", None) == torch.int32 else pairs


def pairwise_squared_distance(x: Tensor) -> Tensor:
    """The squared distances within each set of points.

    Args:
        x: The points, of shape (sets, n, size).

    Returns:
        A tensor of shape (sets, n, n).

    >>> dgl.pairwise_squared_distance(torch.tensor([[[0.0], [2.0]]])).tolist()
    [[[0.0, 4.0], [4.0, 0.0]]]
    """
    return squared_distances(x)


def _count(k: int, caller: str) -> int:
    if (k := as_count(k, "k", caller)) == 0:
        raise DGLError(f"{caller}: k must be positive.")
    return k


def _sizes(segs: IdArray, points: Tensor, name: str, caller: str) -> list[int]:
    sizes: list[int] = as_ids(segs, torch.int64, None, name, caller).tolist()
    if min(sizes, default=0) < 0 or sum(sizes) != points.shape[0]:
        raise DGLError(
            f"{caller}: {name} must be lengths that add up to the {points.shape[0]} points, "
            f"but are {sizes!r:.60}."
        )
    return sizes


def _row_ids(matrix: Tensor) -> Tensor:
    rows, width = matrix.shape
    return torch.arange(rows, device=matrix.device).unsqueeze(1).expand(rows, width).reshape(-1)


def _graph(
    x: Tensor, sizes: list[int], k: int, algorithm: str, dist: str, exclude_self: bool, caller: str
) -> DGLGraph:
    count = x.shape[0]
    found = _nearest(x, sizes, x, sizes, _count(k, caller) + exclude_self, algorithm, dist, caller)
    degrees = [max(min(size, found.shape[1]) - exclude_self, 0) for size in sizes]
    has_gaps = any(0 < size < found.shape[1] for size in sizes)
    if exclude_self:
        is_other = found != torch.arange(count, device=x.device).unsqueeze(1)
        # Among many equal points one may not find itself, and then has a neighbour too many.
        is_other[:, -1] &= ~is_other.all(1)
        found = found.masked_select(is_other).view(count, found.shape[1] - 1)
    src, dst = found.view(-1), _row_ids(found).contiguous()
    if has_gaps:
        src, dst = src[src >= 0], dst[src >= 0]
    relation = Relation.from_edges(src, dst, count, count)
    g = assemble(HOMOGENEOUS, [relation], [Frame(count, x.device)])
    if len(sizes) > 1:
        counts = found.new_tensor(sizes)
        edges = Membership(counts * found.new_tensor(degrees), relation.num_edges)
        set_batch(g, {0: Membership(counts, count)}, {0: edges})
    return g


def _traced_graph(
    x: Tensor,
    sizes: Tensor | None,
    k: int,
    algorithm: str,
    dist: str,
    exclude_self: bool,
    caller: str,
) -> DGLGraph:
    """As `_graph`, for symbolic sizes. `x` and `sizes` are as in `point_ops.nearest`."""
    _check_choices(algorithm, dist, caller)
    k = _count(k, caller)
    count = x.shape[0] * x.shape[1]
    points = _directions(x) if dist.lower() == "cosine" else x
    found = point_ops.nearest(points, sizes, k + exclude_self, algorithm)
    if exclude_self:
        ids = torch.arange(count, device=x.device).unsqueeze(1)
        is_before_self = (found == ids).long().cumsum(1)[:, :-1] == 0
        found = torch.where(is_before_self, found[:, :-1], found[:, 1:])
    if sizes is None:  # The number of edges follows from the shape.
        others: Any = x.shape[1] - int(exclude_self)  # a tensor under torch.jit.trace
        degree: Any = (
            others.clamp(max=k) if isinstance(others, Tensor) else torch.sym_min(k, others)
        )
        places = torch.arange(count * degree, device=x.device)
        dst = places.div((places.new_ones(()) * degree).clamp(min=1), rounding_mode="trunc")
        src = found.reshape(-1).index_select(0, places + dst * (k - degree))
        counts = torch.zeros(x.shape[0], dtype=torch.int64, device=x.device) + x.shape[1]
    else:
        places = (found >= 0).nonzero()
        src, dst, counts = found[places[:, 0], places[:, 1]], places[:, 0].contiguous(), sizes
    relation = Relation.from_edges(src, dst, count, count)
    g = assemble(HOMOGENEOUS, [relation], [Frame(count, x.device)])
    edges = Membership(counts * (counts - int(exclude_self)).clamp(0, k), relation.num_edges)
    return set_batch(g, {0: Membership(counts, count)}, {0: edges})


def _check_choices(algorithm: str, dist: str, caller: str) -> None:
    check_choice(algorithm, _ALGORITHMS, "algorithm", caller)
    check_choice(str(dist).lower(), ("euclidean", "cosine"), "dist", caller)


def _nearest(
    points: Tensor,
    sizes: list[int],
    queries: Tensor,
    query_sizes: list[int],
    k: int,
    algorithm: str,
    dist: str,
    caller: str,
) -> Tensor:
    """A row of ids for each query. Where its set is too small to fill the row, -1 follows."""
    _check_choices(algorithm, dist, caller)
    searched = {size for size, asking in zip(sizes, query_sizes, strict=True) if asking}
    if (fewest := min(searched, default=0)) == 0:
        raise DGLError(f"{caller}: the set of points is empty.")
    if fewest < k:
        message = f"{caller}: a set has only {fewest} points, so its points get fewer neighbours."
        warnings.warn(message, DGLWarning, stacklevel=4 if caller != "knn" else 3)
    if dist.lower() == "cosine":
        points, queries = _directions(points), _directions(queries)
    return nearest_in_sets(points, sizes, queries, query_sizes, k, algorithm)


def _directions(points: Tensor) -> Tensor:
    """Unit vectors. The origin stays where it is, at one distance from them all."""
    norms = points.square().sum(-1, keepdim=True).sqrt_()
    return points / norms.masked_fill_(norms == 0, 1)
