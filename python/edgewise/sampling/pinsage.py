"""Neighbourhoods made of the nodes that random walks visit most (Ying et al., 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.sampling.walks import most_visited
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.sampling.randomwalks import random_walk
from edgewise.structure.ids import Ids, as_count
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Etype, Schema
from edgewise.structure.topology import topology_of

__all__ = ["PinSAGESampler", "RandomWalkNeighborSampler"]


class RandomWalkNeighborSampler:
    """Finds the nodes that walks from each seed visit most.

    Args:
        G: The graph.
        num_traversals: How many times a walk follows the metapath. Each ends in a visit.
        termination_prob: The probability that a walk ends after a visit.
        num_random_walks: How many walks start at each seed.
        num_neighbors: How many nodes to keep for each seed.
        metapath: Edge types that return to the node type they start from. By default, the only edge
            type.
        weight_column: The edge feature of the result that counts the visits. Default: "weights".

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.sampling.RandomWalkNeighborSampler(g, 1, 0.5, 10, num_neighbors=3)
    >>> found = sampler([0])
    >>> found.edges(), found.edata["weights"]
    ((tensor([1]), tensor([0])), tensor([10]))
    """

    def __init__(
        self,
        G: DGLGraph,
        num_traversals: int,
        termination_prob: float,
        num_random_walks: int,
        num_neighbors: int,
        metapath: Sequence[Etype] | None = None,
        weight_column: str = "weights",
    ) -> None:
        caller = type(self).__name__
        if metapath is None:
            if not G.is_homogeneous:
                raise DGLError(f"{caller}: a graph with several types needs a metapath.")
            metapath = G.canonical_etypes
        etypes = [G.canonical_etypes[G.get_etype_id(etype)] for etype in metapath]
        if not etypes or etypes[0][0] != etypes[-1][2]:
            raise DGLError(f"{caller}: the metapath {etypes} must start and end at one node type.")
        if not 0 <= termination_prob <= 1:
            raise DGLError(
                f"{caller}: the probability termination_prob must be from 0 to 1: "
                f"{termination_prob}."
            )
        self.G = G
        self.weight_column = weight_column
        self.num_traversals = as_count(num_traversals, "num_traversals", caller)
        self.num_random_walks = as_count(num_random_walks, "num_random_walks", caller)
        self.num_neighbors = as_count(num_neighbors, "num_neighbors", caller)
        if self.num_traversals == 0:
            raise DGLError(f"{caller}: num_traversals must be at least 1.")
        self.ntype = etypes[0][0]
        self.metapath = list(metapath)
        self.metapath_hops = hops = len(etypes)
        self.full_metapath = self.metapath * self.num_traversals
        self.restart_prob = torch.zeros(len(self.full_metapath))
        self.restart_prob[hops::hops] = termination_prob

    def __call__(self, seed_nodes: Ids) -> DGLGraph:
        """A graph of all nodes of the type, with edges to each seed from its neighbours.

        The edge feature `weight_column` counts the visits.
        """
        count, hops = self.G.num_nodes(self.ntype), self.metapath_hops
        seeds = topology_of(self.G).ids(seed_nodes, count, "seed_nodes", type(self).__name__)
        traces, _ = random_walk(
            self.G,
            seeds.repeat_interleave(self.num_random_walks),
            metapath=self.full_metapath,
            restart_prob=self.restart_prob,
        )
        width = self.num_random_walks * self.num_traversals
        visits = traces[:, hops::hops].reshape(seeds.shape[0], width)
        src, dst, counts = _most_visited(visits, seeds, self.num_neighbors)
        neighbors = assemble(
            Schema([self.ntype], [(self.ntype, "_E", self.ntype)]),
            [Relation.from_edges(src, dst, count, count)],
            [Frame(count, src.device)],
        )
        neighbors.edata[self.weight_column] = counts
        return neighbors


class PinSAGESampler(RandomWalkNeighborSampler):
    """Finds the nodes that walks to another type and back visit most, as PinSAGE does.

    Args:
        G: A graph with one relation in each direction between the two types.
        ntype: The type of the seeds and of their neighbours.
        other_type: The type that the walks pass through.
        num_traversals: How many times a walk goes there and back. Each ends in a visit.
        termination_prob: The probability that a walk ends after a visit.
        num_random_walks: How many walks start at each seed.
        num_neighbors: How many nodes to keep for each seed.
        weight_column: The edge feature of the result that counts the visits. Default: "weights".

    >>> pins = {("pin", "on", "board"): ([0], [0]), ("board", "has", "pin"): ([0], [1])}
    >>> sampler = dgl.sampling.PinSAGESampler(dgl.heterograph(pins), "pin", "board", 1, 0.5, 10, 3)
    >>> sampler([0]).edges()
    (tensor([1]), tensor([0]))
    """

    def __init__(
        self,
        G: DGLGraph,
        ntype: str,
        other_type: str,
        num_traversals: int,
        termination_prob: float,
        num_random_walks: int,
        num_neighbors: int,
        weight_column: str = "weights",
    ) -> None:
        metapath = []
        for ends in ((ntype, other_type), (other_type, ntype)):
            found = [etype for etype in G.canonical_etypes if etype[::2] == ends]
            if len(found) != 1:
                raise DGLError(
                    f"PinSAGESampler: there must be one edge type from {ends[0]!r} to "
                    f"{ends[1]!r}, but there are {len(found)}."
                )
            metapath += found
        counts = (num_random_walks, num_neighbors)
        super().__init__(G, num_traversals, termination_prob, *counts, metapath, weight_column)


def _select_pinsage_neighbors(
    src: Tensor, dst: Tensor, num_samples_per_node: int, k: int
) -> tuple[Tensor, Tensor, Tensor]:
    """(src, dst, count) of the `k` most frequent sources in each run of one destination."""
    caller = "_select_pinsage_neighbors"
    width = as_count(num_samples_per_node, "num_samples_per_node", caller)
    if src.dim() != 1 or src.shape != dst.shape or width == 0 or src.shape[0] % width:
        raise DGLError(f"{caller}: src and dst must have one length, a multiple of {width}.")
    return _most_visited(src.reshape(-1, width), dst[::width], as_count(k, "k", caller))


def _most_visited(visits: Tensor, seeds: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    nodes, counts = most_visited(visits, k)
    rows, slots = counts.nonzero(as_tuple=True)
    return nodes[rows, slots], seeds[rows], counts[rows, slots]
