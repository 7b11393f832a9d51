"""What a graph and the labels of its other edges say about an edge's label."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.columns.parsing import DAY, day_and_week
from edgewise.cli.links.pairs import Links

_RANK = 12
_MOST_CHANNELS = 3
_SWEEPS = 8
_SUMS_AT_ONCE = 2**23  # neighbours


class Biases:
    """Explains the `labels` of `links`, whose mean is 0, by a term for each end.

    `ridge` is the number of edges that a node needs to get half of its mean.
    """

    def __init__(self, links: Links, labels: Tensor, ridge: float) -> None:
        out, into = (degree[:, None] + ridge for degree in links.degrees())
        self.src = torch.zeros(links.num_src, labels.shape[1])
        for _ in range(_SWEEPS):
            self.dst = _sums(links.dst, labels - self.src[links.src], links.num_dst) / into
            self.src = _sums(links.src, labels - self.dst[links.dst], links.num_src) / out

    def __call__(self, pairs: Links) -> Tensor:
        """The labels that `pairs` should have."""
        return self.src[pairs.src] + self.dst[pairs.dst]


class Factors:
    """Explains the `labels` of `links` by products of a vector for each end, with a `ridge`.

    It is fitted by alternating least squares, to the few directions in which labels vary most.
    """

    def __init__(self, links: Links, labels: Tensor, ridge: float) -> None:
        variances, directions = torch.linalg.eigh(labels.T @ labels / max(len(labels), 1))
        count = min(int((variances > 1e-4 * variances[-1]).sum()), _MOST_CHANNELS)
        sizes, directions = variances.flip(0)[:count].sqrt(), directions.flip(1)[:, :count]
        self.directions = (directions * sizes).T
        self.vectors = [_factorise(links, y, ridge) for y in (labels @ directions / sizes).T]

    def __call__(self, pairs: Links) -> Tensor:
        """The labels that `pairs` should have."""
        total = torch.zeros(len(pairs), self.directions.shape[1])
        for (src, dst), direction in zip(self.vectors, self.directions, strict=True):
            total += (src[pairs.src] * dst[pairs.dst]).sum(1, keepdim=True) * direction
        return total


class LabelClues:
    """What the `labels` of `links`, whose mean is 0, say about other edges.

    `ridges` are those of the biases and of the factors.
    """

    def __init__(self, links: Links, labels: Tensor, ridges: tuple[float, float]) -> None:
        self.listed, self.labels = links, labels
        if links.symmetric:
            links, labels = links.both_ways(), labels.repeat(2, 1)
        self.biases = Biases(links, labels, ridges[0])
        self.factors = Factors(links, labels - self.biases(links), ridges[1])

    def guesses(self, pairs: Links) -> dict[str, Tensor]:
        """The labels of `pairs` according to the two simple models."""
        biases = self.biases(pairs)
        return {"biases": biases, "factors": biases + self.factors(pairs)}

    def embeddings(self) -> tuple[Tensor, Tensor]:
        """Each source's and each destination's biases and factors."""
        src = torch.cat([self.biases.src, *(src for src, _ in self.factors.vectors)], 1)
        dst = torch.cat([self.biases.dst, *(dst for _, dst in self.factors.vectors)], 1)
        return (src, dst) if self.listed.bipartite else (torch.cat([src, dst], 1),) * 2

    @cached_property
    def _profiles(self) -> tuple[Tensor, Tensor]:
        """For each source and destination: its labels' number, spread and biases."""
        links, labels = self.listed, self.labels
        misses = (labels - self.biases(links)).square().sum(1, keepdim=True)
        misses = misses - misses.sum() / max(len(misses), 1)
        sides = []
        for ends, count in ((links.src, links.num_src), (links.dst, links.num_dst)):
            degree = ends.bincount(minlength=count)[:, None].float()
            # Which end a node is may matter even if the graph is said to have no direction.
            values = misses if links.bipartite else torch.cat([misses, labels], 1)
            sides.append(torch.cat([degree.log1p(), _sums(ends, values, count) / (degree + 1)], 1))
        src, dst = sides if links.bipartite else [torch.cat(sides, 1)] * 2
        return torch.cat([src, self.biases.src], 1), torch.cat([dst, self.biases.dst], 1)

    @cached_property
    def _signed(self) -> scipy.sparse.csr_array:
        return _both_ways(self.listed, self.labels[:, -1])

    def __call__(self, pairs: Links) -> Tensor:
        """A row of clues for each of `pairs`."""
        src, dst = self._profiles
        factors = self.factors(pairs)
        clues = [self.biases(pairs) + factors, factors, src[pairs.src], dst[pairs.dst]]
        if not pairs.bipartite:  # the friend of a friend, and the enemy of an enemy
            clues.append(_through_neighbours(self._signed, self._signed, pairs).asinh())
        return torch.cat(clues, 1)


class RepeatClues:
    """What the `labels` of `links`, whose mean is 0, say about more edges with the same ends."""

    def __init__(self, links: Links, labels: Tensor) -> None:
        self.keys, groups = links.keys(either_way=False).unique(return_inverse=True)
        # The last row stands for a pair without any edge.
        self.sums = _sums(groups, F.pad(labels, (0, 1), value=1.0), len(self.keys) + 1)

    def __call__(self, pairs: Links) -> Tensor:
        """For each of `pairs`, the mean and number of its labels, and of its reverse's."""
        clues = []
        for way in [pairs] if pairs.bipartite else [pairs, pairs.reversed()]:
            keys = way.keys(either_way=False)
            places = torch.searchsorted(self.keys, keys)
            sums = self.sums[places.masked_fill(~torch.isin(keys, self.keys), -1)]
            clues += [sums[:, :-1] / sums[:, -1:].clamp(min=1), sums[:, -1:].log1p()]
        return torch.cat(clues, 1)


class ShapeClues:
    """What the edges in `links` say about a pair.

    A pair's own edge does not count, so the clues are the same whether `links` has it or not.
    """

    def __init__(self, links: Links) -> None:
        links = replace(links, directed=False, time=None)
        links = links[links.distinct()]
        asked = links.asked()
        self.out, self.into = asked.degrees()
        self.keys = (asked.src * asked.num_dst + asked.dst).unique()
        if not links.bipartite:
            links = links[links.src != links.dst]
            self.matrix = _both_ways(links, torch.ones(len(links)))
            self.shares = self.matrix.multiply(1 / self.into.clamp(min=1).numpy()).tocsr()

    def __call__(self, pairs: Links) -> Tensor:
        """A row of clues for each of `pairs`."""
        keys = pairs.src * pairs.num_dst + pairs.dst
        own = torch.searchsorted(self.keys, keys, right=True) - torch.searchsorted(self.keys, keys)
        degrees = torch.stack([self.out[pairs.src], self.into[pairs.dst]], 1) - own[:, None]
        clues = [degrees.log1p()]
        if not pairs.bipartite:
            common = _through_neighbours(self.matrix, self.matrix, pairs)
            overlap = common / degrees.amin(1, keepdim=True).clamp(min=1)
            clues += [common.log1p(), overlap, _through_neighbours(self.matrix, self.shares, pairs)]
        return torch.cat(clues, 1)


def clock_clues(pairs: Links) -> Tensor:
    """For each of `pairs`, whose times are seconds since 1970, the time of day and of the week."""
    assert pairs.time is not None
    cycles = torch.from_numpy(day_and_week(pairs.time.numpy()[:, None] / DAY)).float()
    return torch.cat([cycles, pairs.time.isnan()[:, None]], 1)


def feature_clues(features: tuple[Tensor, Tensor], pairs: Links) -> Tensor:
    """For each of `pairs`, the `features` of its ends, and how they compare."""
    src, dst = features[0][pairs.src], features[1][pairs.dst]
    if pairs.bipartite:
        return torch.cat([src, dst], 1)
    apart, alike = (src - dst).norm(dim=1, keepdim=True), F.cosine_similarity(src, dst)[:, None]
    return torch.cat([src, dst, src - dst, apart, alike], 1)


def _sums(ends: Tensor, values: Tensor, count: int) -> Tensor:
    return torch.zeros(count, values.shape[1]).index_add_(0, ends, values)


def _factorise(links: Links, labels: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """Vectors for the sources and destinations, whose products are close to `labels`."""
    ones, wanted = links.matrix(), links.matrix(labels.contiguous())
    sides = [(ones, wanted), (ones.T, wanted.T)]
    # The start must not depend on which nodes there are, or a new node would change all others.
    draws = np.random.default_rng(0).standard_normal((links.num_dst, _RANK), np.float32)
    vectors = [torch.zeros(0), 0.3 * torch.from_numpy(draws)]
    for _ in range(_SWEEPS):
        for side, (edges, values) in enumerate(sides):
            other = vectors[1 - side]
            grams = edges @ (other[:, :, None] * other[:, None]).flatten(1)
            grams = grams.view(-1, _RANK, _RANK) + ridge * torch.eye(_RANK)
            vectors[side] = torch.linalg.solve(grams, values @ other)
    return vectors[0], vectors[1]


def _both_ways(links: Links, values: Tensor) -> scipy.sparse.csr_array:
    return links.both_ways().scipy_matrix(values.repeat(2))


def _through_neighbours(
    first: scipy.sparse.csr_array, second: scipy.sparse.csr_array, pairs: Links
) -> Tensor:
    """A column with the product of each pair's source's row of `first` and its other end's."""
    src, dst = pairs.src.numpy(), pairs.dst.numpy()
    work = (np.diff(first.indptr)[src] + np.diff(second.indptr)[dst]).cumsum(dtype=np.int64)
    cuts = np.flatnonzero(np.diff(work // _SUMS_AT_ONCE)) + 1
    parts = zip(np.split(src, cuts), np.split(dst, cuts), strict=True)
    sums = [np.ravel(first[u].multiply(second[v]).sum(1)) for u, v in parts]
    return torch.from_numpy(np.concatenate(sums)).float()[:, None]
