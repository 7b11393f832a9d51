"""Ranking metrics against their definitions, one query at a time."""

import doctest
import math
from statistics import mean

import pytest
import torch

import dgl
from dgl import metrics

NONE = torch.zeros(0, dtype=torch.int64)


def gain(places):
    return sum(1 / math.log2(place + 1) for place in places)


# From the places of a query's hits, the number of its relevant items, and k.
DEFINITIONS = {
    "recall_at_k": lambda hits, count, k: len(hits) / count,
    "precision_at_k": lambda hits, count, k: len(hits) / k,
    "hit_rate_at_k": lambda hits, count, k: float(bool(hits)),
    "ndcg_at_k": lambda hits, count, k: gain(hits) / gain(range(1, min(count, k) + 1)),
    "map_at_k": lambda hits, count, k: sum(i / p for i, p in enumerate(hits, 1)) / min(count, k),
}


def random_pairs(count):
    return torch.randint(9, (count,)), torch.randint(12, (count,))


def items_of(pairs, row):
    return set(pairs[1][pairs[0] == row].tolist())


@pytest.mark.parametrize("module", [metrics.ranks, metrics.top_lists])
def test_examples_run(module):
    result = doctest.testmod(module, extraglobs={"dgl": dgl})
    assert result.attempted and not result.failed


@pytest.mark.parametrize("k", [1, 4, 15])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_list_metrics_follow_their_definitions(name, k):
    torch.manual_seed(k)
    scores, seen, relevant = torch.randn(10, 12), random_pairs(20), random_pairs(40)
    values = []
    for row in range(10):
        order = [i for i in (-scores[row]).argsort().tolist() if i not in items_of(seen, row)]
        if wanted := items_of(relevant, row):
            hits = [place for place, item in enumerate(order[:k], 1) if item in wanted]
            values.append(DEFINITIONS[name](hits, len(wanted), k))
    before = scores.clone()
    top = metrics.top_k(scores, 15, exclude=seen)
    assert getattr(metrics, name)(top, torch.stack(relevant), k) == pytest.approx(mean(values))
    assert torch.equal(scores, before)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_mean_over_no_queries_is_nan(name):
    assert math.isnan(getattr(metrics, name)(torch.tensor([[1, 2]]), (NONE, NONE), 2))


def test_huge_ids_do_not_collide():
    top = torch.tensor([[2**62], [5], [5], [5], [2**62]])
    assert metrics.recall_at_k(top, (torch.tensor([3, 4]), torch.tensor([2**62] * 2)), 1) == 0.5


def test_ranks_skip_known_items_and_share_ties():
    torch.manual_seed(0)
    scores, answers = torch.randint(4, (10, 12)).float(), torch.randint(12, (10,))
    scores[scores == 0] = -torch.inf
    known, expected = random_pairs(40), []
    for row, answer in enumerate(answers.tolist()):
        rivals = scores[row, sorted(set(range(12)) - items_of(known, row) - {answer})]
        right = scores[row, answer]
        expected.append(1 + int((rivals > right).sum()) + int((rivals == right).sum()) / 2)
    ranks = metrics.filtered_ranks(scores, answers, known)
    assert ranks.tolist() == expected
    assert metrics.mean_reciprocal_rank(ranks) == pytest.approx(mean(1 / r for r in expected))
    assert metrics.hits_at_k(ranks, 3) == pytest.approx(mean(r <= 3 for r in expected))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.top_k(torch.tensor([[1.0, math.nan]]), 1), "NaN"),
        (lambda: metrics.filtered_ranks(torch.tensor([[math.nan, 1.0]]), [0]), "NaN"),
        (lambda: metrics.top_k(torch.ones(3), 1), "shape"),
        (lambda: metrics.top_k(torch.ones(1, 3), 0), "at least 1"),
        (lambda: metrics.top_k(torch.ones(1, 3), 1, ([0], [-1])), "items of exclude"),
        (lambda: metrics.top_k(torch.ones(1, 3), 1, ([0, 0], [1])), "2 rows, but 1 items"),
        (lambda: metrics.filtered_ranks(torch.ones(1, 3), [3]), "answers"),
        (lambda: metrics.filtered_ranks(torch.ones(2, 3), [0]), "as many answers"),
        (lambda: metrics.recall_at_k(torch.ones(1, 3), ([0], [1]), 2), "ids"),
        (lambda: metrics.recall_at_k(torch.tensor([[1]]), ([0], [1]), 2), "at least 2"),
        (lambda: metrics.recall_at_k(torch.tensor([[1, 1]]), ([0], [1]), 2), "twice"),
        (lambda: metrics.recall_at_k(torch.tensor([[1]]), ([1], [1]), 1), "rows of relevant"),
        (lambda: metrics.mean_reciprocal_rank(torch.tensor([0, 1])), "from 1"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(dgl.DGLError, match=message):
        call()
