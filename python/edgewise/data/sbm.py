"""Stochastic block models with their line graphs (Chen, Li, Bruna 2019)."""

from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np
from torch import Tensor

from edgewise.data._files import SparseMatrix
from edgewise.data._graphs import from_matrix
from edgewise.data._splits import Random
from edgewise.data.dgl_dataset import DGLDataset
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, batch
from edgewise.transforms import line_graph

__all__ = ["SBMMixture", "SBMMixtureDataset", "sbm"]

_Item = tuple[DGLGraph, DGLGraph, Tensor, Tensor, Tensor]
_Batch = tuple[DGLGraph, DGLGraph, np.ndarray, np.ndarray, np.ndarray]


def sbm(
    n_blocks: int, block_size: int, p: float, q: float, rng: np.random.RandomState | None = None
) -> SparseMatrix:
    """A symmetric scipy matrix of n nodes, with density p / n in a block and q / n between two.

    Args:
        n_blocks: The number of communities.
        block_size: The nodes of each.
        p: n times the density within a community.
        q: n times the density between two.
        rng: The source of the draws. By default each call draws anew.
    """
    from scipy import sparse

    count, rng = n_blocks * block_size, np.random.RandomState() if rng is None else rng
    blocks = np.full((n_blocks, n_blocks), None)
    for i, j in zip(*np.triu_indices(n_blocks), strict=True):
        density = (p if i == j else q) / count
        blocks[i, j] = sparse.random(
            block_size, block_size, density, random_state=rng, data_rvs=np.ones
        )
    upper = sparse.triu(sparse.bmat(blocks))
    return (upper + sparse.triu(upper, 1).T).tocsr()


class SBMMixtureDataset(DGLDataset):
    """Items (graph, line graph, the in-degrees of each, each edge's source).

    Nodes are numbered community by community. `pq` lists (p, q) for each graph; by default they
    are drawn as in the paper's appendix C, from `k` and `avg_deg`.

    Args:
        n_graphs: How many graphs to make.
        n_nodes: The nodes of each.
        n_communities: Into how many equal parts they fall.
        k: A drawn p and q sum to `k` times `avg_deg`. Default: 2.
        avg_deg: The mean degree of drawn densities. Default: 3.
        pq: "Appendix_C", or (p, q) for each graph as in `sbm`. Default: "Appendix_C".
        rng: The source of all draws. By default the densities come from `np.random`, and the edges
            from fresh entropy.

    >>> graph, line_graph, *_ = dgl.data.SBMMixtureDataset(1, 20, 2)[0]
    >>> graph.num_nodes()
    20
    """

    def __init__(
        self,
        n_graphs: int,
        n_nodes: int,
        n_communities: int,
        k: int = 2,
        avg_deg: float = 3,
        pq: str | Sequence[tuple[float, float]] = "Appendix_C",
        rng: np.random.RandomState | None = None,
    ) -> None:
        if n_nodes % n_communities:
            raise DGLError(
                f"SBMMixtureDataset: {n_nodes} nodes make no {n_communities} equal parts."
            )
        if isinstance(pq, str) and pq == "Appendix_C":
            pq = [_draw_densities(k, avg_deg, rng or np.random) for _ in range(n_graphs)]
        if isinstance(pq, str) or len(pq) != n_graphs:
            raise DGLError(f'SBMMixtureDataset: pq must be "Appendix_C" or {n_graphs} pairs.')
        self._n_nodes, self._n_communities, self._pq, self._rng = n_nodes, n_communities, pq, rng
        super().__init__("sbmmixture")

    def _download(self) -> None:
        """There is nothing to fetch, and no folder to make."""

    def process(self) -> None:
        blocks = self._n_communities
        self._items: list[_Item] = []
        for p, q in self._pq:
            g = from_matrix(sbm(blocks, self._n_nodes // blocks, p, q, self._rng))
            lines = line_graph(g, backtracking=False)
            degrees = g.in_degrees().float(), lines.in_degrees().float()
            self._items.append((g, lines, *degrees, g.edges()[0]))

    def __getitem__(self, idx: SupportsIndex) -> _Item:
        return self._items[idx]

    def __len__(self) -> int:
        return len(self._items)

    def collate_fn(self, x: Sequence[_Item]) -> _Batch:
        """Join a list of items into one, with arrays in the place of tensors.

        Args:
            x: The items.

        Returns:
            (a batch of the graphs, one of the line graphs, the in-degrees of each, the edges'
            sources).
        """
        graphs, lines, *degrees, sources = zip(*x, strict=True)
        shifted = [ids + i * self._n_nodes for i, ids in enumerate(sources)]
        of_nodes, of_edges = map(np.concatenate, degrees)
        return batch(graphs), batch(lines), of_nodes, of_edges, np.concatenate(shifted)


def _draw_densities(k: int, avg_deg: float, random: Random) -> tuple[float, float]:
    q = random.uniform(0, avg_deg - avg_deg**0.5)
    p = k * avg_deg - q
    return (p, q) if random.uniform() < 0.5 else (q, p)


SBMMixture = SBMMixtureDataset
