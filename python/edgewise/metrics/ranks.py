"""Metrics on the rank of one right answer to each query, as for knowledge graphs."""

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.metrics._checks import Pairs, check_scores, positive, rows_and_items
from edgewise.ops.arguments import check_tensor
from edgewise.structure.ids import as_ids, check_range


@torch.no_grad()
def filtered_ranks(scores: Tensor, answers: Tensor, known: Pairs | None = None) -> Tensor:
    """The rank of each query's answer, from 1, among the items that are not known to be right.

    An answer that ties with others gets the mean of their places, so equal scores earn nothing.

    Args:
        scores: (queries, items). Higher is better.
        answers: The right item for each query.
        known: Two vectors, of rows of `scores` and of items that are right too, and so are no
            rivals. They may include the answers. By default the ranks are "raw".

    Returns:
        (queries,), in float32.

    >>> scores = torch.tensor([[0.9, 0.5, 0.7], [0.1, 0.1, 0.1]])
    >>> known = torch.tensor([0]), torch.tensor([0])
    >>> dgl.metrics.filtered_ranks(scores, torch.tensor([1, 2]), known)
    tensor([2., 2.])
    """
    caller = "filtered_ranks"
    check_scores(scores, caller)
    answers = as_ids(answers, torch.int64, scores.device, "answers", caller)
    if len(answers) != len(scores):
        raise DGLError(f"{caller}: {len(scores)} queries need as many answers, not {len(answers)}.")
    check_range(answers, scores.shape[1], "answers", caller)
    right = scores.gather(1, answers[:, None])
    # In half places: two for each better rival, and one for each equal one.
    behind = (scores > right).to(torch.uint8) + (scores >= right)
    behind.scatter_(1, answers[:, None], 0)
    if known is not None:
        behind[rows_and_items(known, scores, scores.shape[1], "known", caller)] = 0
    return (1 + behind.sum(1) / 2).float()


def mean_reciprocal_rank(ranks: Tensor) -> float:
    """The mean of 1 / rank, or MRR.

    Args:
        ranks: Places from 1, such as those of `filtered_ranks`.

    Returns:
        A number up to 1, which is best.

    >>> dgl.metrics.mean_reciprocal_rank(torch.tensor([1, 4]))
    0.625
    """
    return _places(ranks, "mean_reciprocal_rank").reciprocal().mean().item()


def hits_at_k(ranks: Tensor, k: int) -> float:
    """The share of the answers whose rank is at most k.

    Args:
        ranks: Places from 1, such as those of `filtered_ranks`.
        k: The last place that counts.

    Returns:
        A number from 0 to 1.

    >>> dgl.metrics.hits_at_k(torch.tensor([1, 4]), 3)
    0.5
    """
    return (_places(ranks, "hits_at_k") <= positive(k, "hits_at_k")).double().mean().item()


def _places(ranks: Tensor, caller: str) -> Tensor:
    check_tensor(ranks, "ranks", caller)
    if not (ranks >= 1).all():
        raise DGLError(f"{caller}: ranks count from 1, but one is {ranks.min().item()}.")
    return ranks.cpu().double()
