"""Scores links by short paths, with sparse matrices. It is the model that suits large graphs."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from edgewise.cli.links.pairs import Links

_MOST_SIMILAR = 300  # sources. Through a hub, a walk of three steps would reach the whole graph.


class PathScorer:
    """Adamic-Adar on `links`, or if bipartite a walk of three steps. Degrees break ties."""

    def __init__(self, links: Links) -> None:
        asked, self.bipartite = links.asked(), links.bipartite
        out, into = (degree.clamp(min=1) for degree in asked.degrees())
        self.ties = (1e-9 * (1 + asked.degrees()[1])).log()
        self.first = asked.scipy_matrix(torch.ones(len(asked)))
        if links.bipartite:
            self.back = asked.scipy_matrix(1 / into[asked.dst]).T.tocsr()
            self.last = asked.scipy_matrix(into[asked.dst] ** -0.25 / out[asked.src])
        else:
            self.last = asked.scipy_matrix(1 / out[asked.src].clamp(min=2).log())

    def _reached(self, sources: Tensor) -> scipy.sparse.csr_array:
        near = self.first[sources.numpy()]
        if self.bipartite:
            near = near @ self.back
            for weights in np.split(near.data, near.indptr[1:-1]):
                if len(weights) > _MOST_SIMILAR:
                    weights[weights.argpartition(-_MOST_SIMILAR)[:-_MOST_SIMILAR]] = 0
            near.eliminate_zeros()
        return near @ self.last

    def _scores(self, paths: np.ndarray, nodes: Tensor) -> Tensor:
        return torch.logaddexp(torch.tensor(paths).log(), self.ties[nodes])

    def __call__(self, sources: Tensor) -> Tensor:
        """A row for each of `sources`, with a score for each destination."""
        found, scores = self._reached(sources).tocoo(), self.ties.repeat(len(sources), 1)
        places, nodes = torch.tensor(found.row).long(), torch.tensor(found.col).long()
        scores[places, nodes] = self._scores(found.data, nodes)
        return scores

    def at(self, sources: Tensor, places: Tensor, nodes: Tensor) -> Tensor:
        """The scores of only these `nodes`, for the `sources` at these `places`."""
        paths = self._reached(sources)[places.numpy().copy(), nodes.numpy().copy()]
        return self._scores(np.ravel(paths), nodes)
