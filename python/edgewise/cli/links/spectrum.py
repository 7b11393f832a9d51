"""A graph's strongest directions, and EASE (Steck, 2019) computed from them."""

import torch
from torch import Tensor

from edgewise.cli.links.pairs import Links

_EXACT_UP_TO = 2048  # nodes on the smaller side
_MOST_NUMBERS = 2**26  # in the vectors of an exact decomposition
_USUAL_NUMBERS = 2**22  # and in those of an approximate one


class Spectrum:
    """The singular values and vectors of the matrix of `asked`, or the largest of them.

    Each entry is divided by the degrees of its ends to the `powers`, which lessens the say of hubs.
    """

    def __init__(self, asked: Links, powers: tuple[float, float] = (0, 0)) -> None:
        out, into = (degree.clamp(min=1) for degree in asked.degrees())
        self.row_scale, self.column_scale = out ** -powers[0], into ** -powers[1]
        values = self.row_scale[asked.src] * self.column_scale[asked.dst]
        self.matrix = asked.matrix(values)
        self.transposed = self.matrix.T
        self.lengths = torch.zeros(asked.num_dst).index_add_(0, asked.dst, values**2)

        few, many = sorted(self.matrix.shape)
        self.exact = few <= _EXACT_UP_TO and few * many <= _MOST_NUMBERS
        if not self.exact:
            basis = self._strongest(min(max(_USUAL_NUMBERS // many, 16), 512, few))
            self.squares, turn = _eigen((product := self.matrix @ basis).T @ product)
            self.vectors = basis @ turn
        elif asked.num_dst == few:
            self.squares, self.vectors = _eigen(self.transposed @ self.matrix.to_dense())
        else:
            self.squares, left = _eigen(self.matrix @ self.transposed.to_dense())
            self.vectors = self.transposed @ (left / self.squares.sqrt())

    def _strongest(self, rank: int) -> Tensor:
        """By subspace iteration, from a start that does not depend on the seed."""
        basis = torch.randn(len(self.lengths), rank, generator=torch.Generator().manual_seed(0))
        for _ in range(4):
            basis = torch.linalg.qr(self.transposed @ (self.matrix @ basis)).Q.contiguous()
        return basis

    def embeddings(self, width: int) -> tuple[Tensor, Tensor]:
        """Vectors for the sources and the destinations, whose products are close to the matrix."""
        roots, vectors = self.squares[:width] ** 0.25, self.vectors[:, :width]
        return self.matrix @ (vectors / roots), vectors * roots


class Ease:
    """A ridge regression of each destination's column on all the others.

    It is exact if the `spectrum` is whole. Directions that it lacks are all treated like its
    weakest. The penalty is `ridge` times the columns' mean squared length, weighted by that length.
    """

    def __init__(self, spectrum: Spectrum, ridge: float) -> None:
        self.spectrum, squares, lengths = spectrum, spectrum.squares, spectrum.lengths
        penalty = ridge * float(lengths.square().sum() / lengths.sum())
        self.rest = 0.0 if spectrum.exact else 1 / (penalty + float(squares[-1]))
        self.gains = squares / (squares + penalty) - self.rest * squares
        itself = spectrum.vectors.square() @ self.gains + self.rest * lengths
        self.scale = 1 / ((1 - itself).clamp(min=1e-3) * spectrum.column_scale)

    def __call__(self, known: Tensor) -> Tensor:
        """A score for each destination, for each column of `known` destinations."""
        spectrum = self.spectrum
        known = known * spectrum.column_scale[:, None]
        rows = known.any(1).nonzero()[:, 0]
        along = spectrum.vectors[rows].T @ known[rows]
        scores = spectrum.vectors @ (self.gains[:, None] * along)
        if self.rest:
            scores.add_(spectrum.transposed @ (spectrum.matrix @ known), alpha=self.rest)
        return scores.mul_(self.scale[:, None])


def _eigen(gram: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues that are more than rounding, largest first, and their vectors."""
    values, vectors = (x.flip(-1).float() for x in torch.linalg.eigh(gram.double()))
    kept = values > 1e-6 * values[0]
    return values[kept], vectors[:, kept].contiguous()
