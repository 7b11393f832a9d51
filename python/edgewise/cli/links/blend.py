"""A small network that weighs the clues to a link. Its score is the log-odds of the link."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edgewise.cli.choice import Budget, History, train_until_stale
from edgewise.cli.links.clues import Clues
from edgewise.cli.links.pairs import Links, answers_of, ruled_out
from edgewise.cli.links.ranking import blocks

_TILE = 2**13  # pairs whose hidden layer fits into the cache
_BATCH = 4096
_MOST_STEPS = 200  # in an epoch


class Blend(nn.Module):
    """From so many `clues` to a score, by `depth` hidden layers of `width` beside a linear map."""

    def __init__(self, clues: int, width: int, depth: int) -> None:
        super().__init__()
        self.mean, self.scale = (
            nn.Parameter(start(clues), requires_grad=False) for start in (torch.zeros, torch.ones)
        )
        sizes = [clues, *[width] * depth]
        self.hidden = nn.ModuleList(nn.Linear(size, width) for size in sizes[:-1])
        self.last, self.direct = nn.Linear(width, 1), nn.Linear(clues, 1)
        for layer in (self.last, self.direct):
            nn.init.zeros_(layer.weight)

    def forward(self, x: Tensor) -> Tensor:
        """A score for each row of clues."""
        h = x = (x - self.mean).div_(self.scale)
        for layer in self.hidden:
            h = layer(h).relu_()
        return (self.last(h) + self.direct(x))[:, 0]


@dataclass
class BlendScorer:
    """Scores links by a `blend` of the clues that `clues_of` gives for some questions."""

    blend: Blend
    clues_of: Callable[[Tensor], Clues]

    def __call__(self, questions: Tensor) -> Tensor:
        """A row for each of `questions`, with a score for each destination."""
        clues = torch.broadcast_tensors(*self.clues_of(questions).values())
        tiles = zip(*(clue.split(max(_TILE // len(questions), 1)) for clue in clues), strict=True)
        scores = torch.cat([self.blend(torch.stack(tile).flatten(1).T) for tile in tiles])
        return scores.view(-1, len(questions)).T.contiguous()

    def at(self, questions: Tensor, places: Tensor, nodes: Tensor) -> Tensor:
        """The scores of only these `nodes`, for the `questions` at these `places`."""
        return self.blend(clues_at(self.clues_of(questions), places, nodes))


def clues_at(clues: Clues, places: Tensor, nodes: Tensor) -> Tensor:
    """A row of `clues` for each pair of a question's place and a destination."""
    return torch.stack([c[nodes, places] for c in torch.broadcast_tensors(*clues.values())], 1)


@dataclass
class Examples:
    """Pairs to learn from: their clues, whether they are links, and how many each stands for."""

    x: Tensor
    y: Tensor
    weight: Tensor
    names: list[str]  # of the clues

    @staticmethod
    def joined(parts: list["Examples"]) -> "Examples":
        """All of `parts`."""
        x, y, weight = map(torch.cat, zip(*((p.x, p.y, p.weight) for p in parts), strict=True))
        return Examples(x, y, weight, parts[0].names)

    def loss(self, blend: Blend, rows: Tensor) -> Tensor:
        """The summed, weighted logistic loss of `blend` on these `rows`."""
        return F.binary_cross_entropy_with_logits(
            blend(self.x[rows]), self.y[rows], self.weight[rows], reduction="sum"
        )


@torch.no_grad()
def collect_examples(
    clues_of: Callable[[Tensor], Clues],
    questions: Tensor,
    weights: Tensor,
    targets: Links,
    known: Links,
    listed: Tensor,
    size: int,
) -> Examples:
    """The links in `targets`, and a sample of the other pairs.

    Args:
        clues_of: Gives the clues to some questions, from a graph that lacks `targets`.
        questions: What to ask.
        weights: How much each question counts.
        targets: The right answers.
        known: Edges that are neither right nor wrong.
        listed: The mask of the destinations that may be answers.
        size: About how many wrong pairs to draw in all.
    """
    answers, excluded = answers_of(targets), ruled_out(known)
    each = min(max(size // (2 * len(questions)), 16), 512, len(listed))
    parts = []
    for block, weight in zip(blocks(questions, known), blocks(weights, known), strict=True):
        clues = clues_of(block)
        places, right = answers(block)
        wrong = listed.repeat(len(block), 1)
        wrong[excluded(block)] = wrong[places, right] = False
        places, right = places[listed[right]], right[listed[right]]

        # The pairs that look most like links are all taken. A few stand in for the many others.
        looks = next(iter(clues.values())).T.masked_fill(~wrong, -torch.inf)
        hard = looks.topk(each, sorted=False).indices
        is_hard = wrong.gather(1, hard)
        drawn = torch.randint(len(listed), hard.shape)
        is_drawn = wrong.scatter_(1, hard, False).gather(1, drawn)
        rows = torch.arange(len(block))[:, None].expand_as(hard)
        for at, nodes, y, count in (
            (places, right, 1.0, 1.0),
            (rows[is_hard], hard[is_hard], 0.0, 1.0),
            (rows[is_drawn], drawn[is_drawn], 0.0, len(listed) / each),
        ):
            x = clues_at(clues, at, nodes)
            parts.append(Examples(x, torch.full((len(x),), y), count * weight[at], [*clues]))
    return Examples.joined(parts)


def fit_blend(
    blend: Blend,
    train: Examples,
    val: Examples,
    rate: float,
    epochs: int,
    patience: int,
    budget: Budget,
) -> History:
    """Train `blend` on `train` with Adam at `rate`, until its loss on `val` stops falling.

    `epochs`, `patience` and `budget` are as for `train_until_stale`.
    """
    blend.mean.copy_(train.x.mean(0))
    blend.scale.copy_(train.x.std(0, correction=0).clamp(min=0.05))
    links, total = float(train.weight @ train.y), float(train.weight.sum())
    nn.init.constant_(blend.direct.bias, torch.tensor((links + 1) / (total + 2)).logit().item())
    val_links = max(float(val.weight @ val.y), 1e-6)

    # The weights that are kept are a running mean, which evens out the noise of the steps.
    learner = copy.deepcopy(blend)
    optimizer = torch.optim.AdamW(learner.parameters(), rate, weight_decay=0.05)
    steps = min(max(len(train.y) // _BATCH, 25), _MOST_STEPS)

    def run_epoch() -> float:
        losses = 0.0
        for rows in torch.randint(len(train.y), (steps, min(_BATCH, len(train.y)))):
            loss = train.loss(learner, rows) * len(train.y) / (len(rows) * max(links, 1e-6))
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(learner.parameters(), 5.0)
            optimizer.step()
            for kept, new in zip(blend.parameters(), learner.parameters(), strict=True):
                kept.detach().lerp_(new.detach(), 2 / steps)
            losses += loss.item()
        return losses / steps

    def validate() -> float:
        batches = torch.arange(len(val.y)).split(_TILE)
        return sum(val.loss(blend, rows).item() for rows in batches) / val_links

    return train_until_stale(blend, run_epoch, validate, epochs, patience, budget, "Blend")
