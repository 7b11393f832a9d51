"""Asks a model about many questions, a block at a time, and measures its answers."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from edgewise import metrics
from edgewise.cli.links.pairs import Links, answers_of, ruled_out

# From questions to a new tensor with a row for each, and a score for each destination.
Scorer = Callable[[Tensor], Tensor]

_BLOCK = 2**20  # scores
_FEWEST_QUESTIONS = 200


def block_size(links: Links) -> int:
    """How many questions are asked at once. This bounds the memory."""
    return min(max(_BLOCK // max(links.num_src, links.num_dst), 8), 256) // 8 * 8


def cost_of_question(links: Links) -> int:
    """The work of one question about the graph `links`, counted in scores."""
    return links.num_dst + (links.num_src + 8 * len(links) // block_size(links)) // 4


def affordable(questions: Tensor, history: Links, work: float) -> Tensor:
    """The `questions`, or as many as `work` scores pay for, drawn at random."""
    count = max(int(work / cost_of_question(history)), _FEWEST_QUESTIONS)
    return questions[torch.randperm(len(questions))[:count].sort().values]


def blocks(questions: Tensor, history: Links) -> Iterator[Tensor]:
    """The `questions`, a few at a time."""
    if len(questions):
        yield from questions.split(block_size(history))


class Exam:
    """Questions whose answers are `held_out`.

    Args:
        held_out: The edges to find.
        known: Edges that are no rivals for them, since the model has them or they are held out too.
        listed: The mask of the destinations that a model can know of. Others are never found.
        k: The length of the lists.
        work: If all questions would cost more scores than this, a sample is asked.
    """

    def __init__(self, held_out: Links, known: Links, listed: Tensor, k: int, work: float) -> None:
        self.answers, self.known, self.listed = answers_of(held_out), known, listed
        self.k = min(k, known.num_dst)
        self.name_of_k = k
        self.no_rivals = ruled_out(known)
        every = self.answers.keys.unique()
        self.questions = affordable(every, known, work)
        self.is_sample = len(self.questions) < len(every)

    @torch.no_grad()
    def __call__(self, scorer: Scorer) -> dict[str, float]:
        """The metrics of `scorer`."""
        lists, ranks, rivals = [], [], []
        for questions in blocks(self.questions, self.known):
            scores = scorer(questions).masked_fill_(~self.listed, -torch.inf)
            places, answers = self.answers(questions)
            right = scores[places, answers]
            scores[self.no_rivals(questions)] = -torch.inf
            scores[places, answers] = -torch.inf
            rivals.append((scores > -torch.inf).sum(1)[places])
            for part in torch.arange(len(places)).split(block_size(self.known)):
                rows = scores[places[part]].scatter_(1, answers[part, None], right[part, None])
                ranks.append(metrics.filtered_ranks(rows, answers[part]))
            scores[places, answers] = right
            lists.append(metrics.top_k(scores, self.k))

        rank, count = torch.cat(ranks), torch.cat(rivals)
        relevant = self.answers(self.questions)
        findable = self.listed[relevant[1]]
        rank[~findable] = torch.inf
        found = {"mrr": metrics.mean_reciprocal_rank(rank)}
        found |= {f"hits_at_{k}": metrics.hits_at_k(rank, k) for k in (1, 3, 10)}
        # The share of a right answer's rivals that it beats. An unknown one is a coin's toss.
        beaten = torch.where(findable & (count > 0), 1 - (rank - 1) / count, 0.5)
        top = torch.cat(lists)
        return found | {
            "auc": beaten.mean().item(),
            f"recall_at_{self.name_of_k}": metrics.recall_at_k(top, relevant, self.k),
            f"ndcg_at_{self.name_of_k}": metrics.ndcg_at_k(top, relevant, self.k),
        }
