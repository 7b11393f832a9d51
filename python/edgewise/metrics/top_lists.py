"""Metrics on a list of the k best items for each query, as for recommendations.

Each is a mean over the queries that have a relevant item.
"""

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.metrics._checks import Pairs, check_scores, positive, rows_and_items
from edgewise.ops.arguments import check_tensor


@torch.no_grad()
def top_k(scores: Tensor, k: int, exclude: Pairs | None = None) -> Tensor:
    """The k items with the highest scores for each query, best first.

    Args:
        scores: (queries, items). An item whose score is -inf is never listed.
        k: The length of each list.
        exclude: Two vectors, of rows of `scores` and of items to leave out, such as the
            training edges. By default there are none.

    Returns:
        (queries, k). A list that runs out of items is filled with -1.

    >>> known = torch.tensor([0]), torch.tensor([0])
    >>> dgl.metrics.top_k(torch.tensor([[0.9, 0.5, 0.7]]), 3, exclude=known)
    tensor([[ 2,  1, -1]])
    """
    check_scores(scores, "top_k")
    k = positive(k, "top_k")
    if exclude is not None:
        pairs = rows_and_items(exclude, scores, scores.shape[1], "exclude", "top_k")
        scores = scores.clone() if scores.is_floating_point() else scores.double()
        scores[pairs] = -torch.inf
    best, items = scores.topk(min(k, scores.shape[1]))
    items[best == -torch.inf] = -1
    return torch.nn.functional.pad(items, (0, k - items.shape[1]), value=-1)


def recall_at_k(top: Tensor, relevant: Pairs, k: int) -> float:
    """The share of a query's relevant items that are among its first k.

    Args:
        top: (queries, at least k). Each query's items, best first, as from `top_k`.
        relevant: Two vectors, of rows of `top` and of their right items, such as the test edges.
        k: How much of each list counts.

    Returns:
        The mean over the queries that have a relevant item, from 0 to 1.

    >>> relevant = torch.tensor([0, 0]), torch.tensor([5, 8])
    >>> dgl.metrics.recall_at_k(torch.tensor([[3, 5, 1, 2]]), relevant, 4)
    0.5
    """
    hits, counts = _hits(top, relevant, k, "recall_at_k")
    return (hits.sum(1) / counts).mean().item()


def precision_at_k(top: Tensor, relevant: Pairs, k: int) -> float:
    """The share of a query's first k places that hold a relevant item.

    Args:
        top: (queries, at least k). Each query's items, best first, as from `top_k`.
        relevant: Two vectors, of rows of `top` and of their right items, such as the test edges.
        k: How much of each list counts.

    Returns:
        The mean over the queries that have a relevant item, from 0 to 1.

    >>> relevant = torch.tensor([0, 0]), torch.tensor([5, 8])
    >>> dgl.metrics.precision_at_k(torch.tensor([[3, 5, 1, 2]]), relevant, 4)
    0.25
    """
    hits, _ = _hits(top, relevant, k, "precision_at_k")
    return hits.mean().item()


def hit_rate_at_k(top: Tensor, relevant: Pairs, k: int) -> float:
    """The share of the queries with a relevant item among their first k.

    Args:
        top: (queries, at least k). Each query's items, best first, as from `top_k`.
        relevant: Two vectors, of rows of `top` and of their right items, such as the test edges.
        k: How much of each list counts.

    Returns:
        The mean over the queries that have a relevant item, from 0 to 1.

    >>> relevant = torch.tensor([0, 0]), torch.tensor([5, 8])
    >>> dgl.metrics.hit_rate_at_k(torch.tensor([[3, 5, 1, 2]]), relevant, 4)
    1.0
    """
    hits, _ = _hits(top, relevant, k, "hit_rate_at_k")
    return hits.amax(1).mean().item()


def ndcg_at_k(top: Tensor, relevant: Pairs, k: int) -> float:
    """Normalised discounted cumulative gain.

    A relevant item in place i gains `1 / log2(i + 1)`. The sum is divided by a perfect list's.

    Args:
        top: (queries, at least k). Each query's items, best first, as from `top_k`.
        relevant: Two vectors, of rows of `top` and of their right items, such as the test edges.
        k: How much of each list counts.

    Returns:
        The mean over the queries that have a relevant item, from 0 to 1.

    >>> relevant = torch.tensor([0, 0]), torch.tensor([5, 8])
    >>> round(dgl.metrics.ndcg_at_k(torch.tensor([[3, 5, 1, 2]]), relevant, 4), 3)
    0.387
    """
    hits, counts = _hits(top, relevant, k, "ndcg_at_k")
    gains = 1 / torch.arange(2, k + 2, dtype=hits.dtype, device=hits.device).log2()
    perfect = gains.cumsum(0)[counts.clamp(max=k) - 1]
    return (hits @ gains / perfect).mean().item()


def map_at_k(top: Tensor, relevant: Pairs, k: int) -> float:
    """Mean average precision.

    The precision of the list down to each relevant item is summed, and divided by the number of
    relevant items, or by k if that is less.

    Args:
        top: (queries, at least k). Each query's items, best first, as from `top_k`.
        relevant: Two vectors, of rows of `top` and of their right items, such as the test edges.
        k: How much of each list counts.

    Returns:
        The mean over the queries that have a relevant item, from 0 to 1.

    >>> relevant = torch.tensor([0, 0]), torch.tensor([5, 8])
    >>> dgl.metrics.map_at_k(torch.tensor([[3, 5, 1, 2]]), relevant, 4)
    0.25
    """
    hits, counts = _hits(top, relevant, k, "map_at_k")
    precisions = hits.cumsum(1) / torch.arange(1, k + 1, device=hits.device)
    return ((precisions * hits).sum(1) / counts.clamp(max=k)).mean().item()


def _hits(top: Tensor, relevant: Pairs, k: int, caller: str) -> tuple[Tensor, Tensor]:
    """For each query with relevant items: 1 or 0 for each of k places, and their number."""
    check_tensor(top, "top", caller)
    if top.ndim != 2 or top.is_floating_point() or top.shape[1] < positive(k, caller):
        raise DGLError(
            f"{caller}: top must hold the ids of at least {k} items for each query, but is "
            f"{top.dtype} of the shape {tuple(top.shape)}. `top_k` makes it from scores."
        )
    top = top[:, :k].long().cpu()
    in_order = top.sort(1).values
    if ((in_order[:, 1:] == in_order[:, :-1]) & (in_order[:, 1:] >= 0)).any():
        raise DGLError(f"{caller}: a row of top lists the same item twice.")
    rows, items = rows_and_items(relevant, top, torch.iinfo(torch.int64).max, "relevant", caller)
    # Items are numbered afresh, so that a row and an item of any size fit into one key.
    distinct, numbers = torch.cat([items, top.flatten()]).unique(return_inverse=True)
    width = max(len(distinct), 1)
    wanted = (rows * width + numbers[: len(items)]).unique()
    queries = torch.arange(len(top), device=top.device)
    listed = queries[:, None] * width + numbers[len(items) :].view_as(top)
    counts = torch.bincount(wanted // width, minlength=len(top))
    return torch.isin(listed, wanted)[counts > 0].double(), counts[counts > 0]
