"""What a graph says for a link: paths between its ends, their degrees, features and times.

A clue is a tensor with a row for each destination and a column for each question, or one that
broadcasts to that. None depends on which node is which, so a model of them suits any graph.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.links.pairs import Links, Lookup, spread
from edgewise.cli.links.spectrum import Ease, Spectrum

Clues = dict[str, Tensor]
_PERIODS = 64
_HUB_POWERS, _RIDGE = (0.4, 0.1), 3.0  # of EASE


def logged(amount: Tensor, floor: float) -> Tensor:
    """The logarithm of an `amount` that may be 0, in which all below `floor` looks alike."""
    return (amount + floor).log_()


class Walks:
    """Counts the walks along the edges of `asked`, which lists each in the direction to take."""

    def __init__(self, asked: Links) -> None:
        self.asked, self.neighbours = asked, Lookup(asked.src, asked.dst)
        self.back = asked.matrix()
        self.on = self.back.T
        self.out, self.into = (degree[:, None] for degree in asked.degrees())
        self.per_out, self.per_into = 1 / self.out.clamp(min=1), 1 / self.into.clamp(min=1)

    def first_step(self, sources: Tensor) -> Tensor:
        """A column for each of `sources`, with 1 for its neighbours."""
        return spread(*self.neighbours(sources), 1.0, self.asked.num_dst, len(sources))

    def zigzag(self, start: Tensor) -> Tensor:
        """Where a random walk from `start` is after one step against the edges and one along."""
        return self.on @ (self.back @ (start * self.per_into)).mul_(self.per_out)

    def closeness(self, sources: Tensor, steps: int) -> Clues:
        """What walks of up to so many `steps` reach from `sources`, in an undirected graph."""
        first = self.first_step(sources)
        clues = {"common neighbours": logged(self.on @ first, 0.5)}
        reached = first
        for step in range(2, steps + 1):
            reached = self.on @ (reached * self.per_out)
            if step <= 4 or step == steps:
                clues[f"walks of {step}"] = logged(reached, 0.1 ** min(step + 1, 6))
        return clues


class LinkClues:
    """The clues to links that the edges in `history` give.

    `features` has a row for each source, and one for each destination.
    """

    def __init__(self, history: Links, features: tuple[Tensor, Tensor] | None) -> None:
        self.history = history
        self.walks = self.either_way = Walks(history.asked())
        if history.directed:
            loose = replace(history, directed=False)
            self.either_way = Walks(loose[loose.distinct()].asked())
            self.reversed = Lookup(history.dst, history.src)
        self.likeness = None if features is None else Likeness(self.walks, *features)
        self.recency = None if history.time is None else Recency(self.walks.asked)
        self.ease = Ease(Spectrum(self.walks.asked, _HUB_POWERS), _RIDGE)
        self.plain_ease = None
        if history.bipartite:  # It has no common neighbours, so a second view is worth more.
            self.plain_ease = Ease(Spectrum(self.walks.asked), _RIDGE / 2)

    def __call__(self, sources: Tensor) -> Clues:
        """The clues to links from each of `sources`. The first is a fair score by itself."""
        walks = self.walks
        known = walks.first_step(sources)
        ease = self.ease(known)
        shared = walks.back @ known  # how many destinations each source shares with the one asked
        cosines = shared.square_().mul_(walks.per_out).mul_(walks.per_out[sources].T)
        cosines[sources, torch.arange(len(sources))] = 0
        zigzag = walks.zigzag(known)
        clues = {
            "ease": ease.clamp(-1, 2),
            "log ease": logged(ease.relu_(), 1e-3),
            "zigzags": logged(zigzag, 1e-4),
            "similar sources": logged(walks.on @ cosines, 1e-3),
            "very similar sources": logged(walks.on @ cosines.square(), 1e-5),
            "source's degree": walks.out[sources].T.log1p(),
            "destination's degree": walks.into.log1p(),
        }
        if self.plain_ease is not None:
            clues["plain ease"] = self.plain_ease(known).clamp_(-1, 2)
            clues["log plain ease"] = logged(clues["plain ease"].relu(), 1e-2)
            clues["long zigzags"] = logged(walks.zigzag(zigzag), 1e-5)
        else:
            clues = self.either_way.closeness(sources, 7) | clues
        if self.history.directed:
            clues |= {
                "reverse": spread(*self.reversed(sources), 1.0, *known.shape),
                "two steps on": logged(walks.on @ (known * walks.per_out), 1e-3),
                "same destinations": logged(cosines, 1e-3),
                "source's in-degree": walks.into[sources].T.log1p(),
                "destination's out-degree": walks.out.log1p(),
            }
        if self.likeness is not None:
            clues |= self.likeness(sources)
        if self.recency is not None:
            clues |= self.recency(sources, self)
        return clues


class Likeness:
    """Compares the features of a link's ends with each other, and with their neighbours'."""

    def __init__(self, walks: Walks, of_sources: Tensor, of_destinations: Tensor) -> None:
        # A constant among the features keeps their size from being normalised away.
        src, dst = (
            F.normalize(F.pad(x, (0, int(x.shape[1] > 0)), value=0.3))
            for x in (of_sources, of_destinations)
        )
        liked, liked_by = F.normalize(walks.back @ dst), F.normalize(walks.on @ src)
        # Each is a vector for each source, and one for each destination to multiply it with.
        self.products = {}
        if dst.shape[1]:
            self.products["like its destinations"] = liked, dst
        if src.shape[1]:
            self.products["like its sources"] = src, liked_by
        if not walks.asked.bipartite:
            self.products |= {"alike": (src, dst), "alike neighbours": (liked, liked_by)}
        if src.shape[1] and dst.shape[1]:
            # Which features go with which, for graphs in which opposites attract.
            penalty = torch.eye(src.shape[1])
            expected = src @ torch.linalg.solve(src.T @ src + penalty, src.T @ liked)
            self.products["suits its features"] = expected, dst

    def __call__(self, sources: Tensor) -> Clues:
        """The clues to links from each of `sources`."""
        clues = {name: dst @ src[sources].T for name, (src, dst) in self.products.items()}
        if "alike" in clues:
            clues["apart"] = logged((1 - clues["alike"]).relu_(), 1e-4)
        return clues


class Recency:
    """What the order of the edges in `asked` says. Time is counted in shares of those edges."""

    def __init__(self, asked: Links) -> None:
        assert asked.time is not None
        when = torch.searchsorted(asked.time.sort().values, asked.time) / len(asked)
        # Each source's edges lie together, the latest last.
        order = asked.time.argsort(stable=True)
        order = order[asked.src[order].argsort(stable=True)]
        self.asked, when = asked[order], when[order]
        src, dst = self.asked.src, self.asked.dst
        self.edges = Lookup(src, torch.arange(len(src)))
        self.later = torch.searchsorted(src, src, right=True) - 1 - torch.arange(len(src))

        self.last = torch.ones(asked.num_src).scatter_reduce(
            0, src, when, "amax", include_self=False
        )
        self.born = torch.ones(asked.num_dst).scatter_reduce(0, dst, when, "amin")[:, None]
        counts = torch.zeros(asked.num_dst, _PERIODS)
        counts.index_put_((dst, (when * _PERIODS).long()), torch.ones(len(dst)), accumulate=True)
        apart = (torch.arange(_PERIODS)[:, None] - torch.arange(_PERIODS)).abs()
        self.fashions = [logged(counts @ decay**apart, 0.05) for decay in (0.3, 0.85)]

        # Destinations that one source reached shortly after each other.
        gaps = range(1, min(max(2**23 // len(src), 1), 16) + 1)
        firsts = [(self.later >= gap).nonzero()[:, 0] for gap in gaps]
        before = dst[torch.cat(firsts)]
        after = dst[torch.cat([first + gap for gap, first in zip(gaps, firsts, strict=True)])]
        self.sequels = Links(after, before, asked.num_dst, asked.num_dst).matrix()
        self.prequels = self.sequels.T

    def __call__(self, sources: Tensor, graph: LinkClues) -> Clues:
        """The clues to links from each of `sources`, which draw on those of the `graph`."""
        places, edges = self.edges(sources)
        nodes, shape = self.asked.dst[edges], (self.asked.num_dst, len(sources))
        latest, recent = (
            spread(places, nodes, d ** self.later[edges], *shape) for d in (0.7, 0.95)
        )
        last = self.last[sources]
        period = (last * _PERIODS).long().clamp(max=_PERIODS - 1)
        per_root = graph.walks.per_into.sqrt()
        near, wide = latest * per_root, recent * per_root
        clues = {
            "ease of the recent": logged(graph.ease(recent).relu_(), 1e-3),
            "zigzags of the latest": logged(graph.walks.zigzag(latest), 1e-4),
            "sequels of the latest": logged(self.sequels @ near, 0.02),
            "sequels of the recent": logged(self.sequels @ wide, 0.05),
            "prequels of the recent": logged(self.prequels @ wide, 0.05),
            "source's rest": logged(1 - last, 0.01)[None],
            "destination's age then": (20 * (last - self.born)).tanh_(),
            "fashion then": self.fashions[0][:, period],
            "long fashion then": self.fashions[1][:, period],
            "fashion now": self.fashions[0][:, -1:],
        }
        if not self.asked.bipartite:
            walks = graph.walks
            clues["two steps from the recent"] = logged(walks.on @ (recent * walks.per_out), 1e-3)
        return clues
