"""Modules that make a graph from points. Each holds the settings of one function."""

from collections.abc import Sequence

from torch import Tensor, nn

from edgewise.geometry.cells import Cell, Flags
from edgewise.graph.dglgraph import DGLGraph
from edgewise.transforms import knn_graph, radius_graph, segmented_knn_graph

__all__ = ["KNNGraph", "RadiusGraph", "SegmentedKNNGraph"]


class KNNGraph(nn.Module):
    """An edge to each point from each of its k nearest points, as in `dgl.knn_graph`.

    Args:
        k: How many neighbours each point gets.

    >>> dgl.nn.KNNGraph(k=2)(torch.rand(5, 3)).num_edges()
    10
    """

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(
        self,
        x: Tensor,
        algorithm: str = "bruteforce-blas",
        dist: str = "euclidean",
        exclude_self: bool = False,
    ) -> DGLGraph:
        """Join each point to its nearest.

        Args:
            x: The coordinates, as (points, size), or (sets, points, size) for a batch.
            algorithm: A hint, as in `dgl.knn_graph`. Default: "bruteforce-blas".
            dist: "euclidean" or "cosine". Default: "euclidean".
            exclude_self: Whether a point is kept from being its own neighbour. Default: False.

        Returns:
            A graph, or a batch with one graph for each set.
        """
        return knn_graph(x, self.k, algorithm, dist, exclude_self)


class SegmentedKNNGraph(nn.Module):
    """`KNNGraph` for sets of different sizes, as in `dgl.segmented_knn_graph`.

    Args:
        k: How many neighbours each point gets.

    >>> dgl.nn.SegmentedKNNGraph(k=2)(torch.rand(7, 3), [3, 4]).batch_num_edges()
    tensor([6, 8])
    """

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(
        self,
        x: Tensor,
        segs: Tensor | Sequence[int],
        algorithm: str = "bruteforce-blas",
        dist: str = "euclidean",
        exclude_self: bool = False,
    ) -> DGLGraph:
        """Join each point to its nearest within its set.

        Args:
            x: The coordinates, as (points, size).
            segs: The size of each set.
            algorithm: A hint, as in `dgl.knn_graph`. Default: "bruteforce-blas".
            dist: "euclidean" or "cosine". Default: "euclidean".
            exclude_self: Whether a point is kept from being its own neighbour. Default: False.

        Returns:
            A batch in which graph i has the next `segs[i]` points.
        """
        return segmented_knn_graph(x, self.k, segs, algorithm, dist, exclude_self)


class RadiusGraph(nn.Module):
    """An edge between points that are at most r apart in the p-norm, as in `dgl.radius_graph`.

    Args:
        r: The greatest length of an edge.
        p: The order of the norm. Default: 2.
        self_loop: Whether each point also gets an edge to itself. Default: False.
        compute_mode: A hint, as in `dgl.radius_graph`. Default: "donot_use_mm_for_euclid_dist".
        max_neighbors: The most edges into each point, of which the shortest are kept. By default
            there is no cap.

    >>> dgl.nn.RadiusGraph(r=1.5)(torch.tensor([[0.0], [1.0], [5.0]])).edges()
    (tensor([0, 1]), tensor([1, 0]))
    """

    max_neighbors: int | None = None  # DGL's pickles lack it

    def __init__(
        self,
        r: float,
        p: float = 2,
        self_loop: bool = False,
        compute_mode: str = "donot_use_mm_for_euclid_dist",
        *,
        max_neighbors: int | None = None,
    ) -> None:
        super().__init__()
        self.r, self.p, self.self_loop, self.compute_mode = r, p, self_loop, compute_mode
        self.max_neighbors = max_neighbors

    def forward(
        self,
        x: Tensor,
        get_distances: bool = False,
        *,
        cell: Cell | None = None,
        pbc: Flags | None = None,
        segs: Tensor | Sequence[int] | None = None,
    ) -> DGLGraph | tuple[DGLGraph, Tensor]:
        """Maps (points, D) to a graph, or (sets, points, D) to a batch.

        Args:
            x: The coordinates of the points.
            get_distances: Whether to return the edges' lengths too. Default: False.
            cell: The lattice vectors as rows, for all sets or for each. By default nothing repeats.
            pbc: Whether the points repeat along each of them. By default they do.
            segs: The size of each set, if they differ. By default all rows are one set.

        Returns:
            The graph, or with `get_distances` a pair of it and the lengths, (edges, 1).
        """
        options = self.r, self.p, self.self_loop, self.compute_mode, get_distances
        return radius_graph(
            x, *options, cell=cell, pbc=pbc, segs=segs, max_neighbors=self.max_neighbors
        )
