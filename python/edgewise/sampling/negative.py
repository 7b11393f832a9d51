"""Draws pairs of nodes that have no edge."""

import numpy as np
import torch
from torch import Tensor

from edgewise.graph.dglgraph import DGLGraph
from edgewise.random import choice, draw_until
from edgewise.structure.ids import as_count
from edgewise.structure.pairs import first_edges, sorted_pairs
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Etype
from edgewise.structure.topology import topology_of

__all__ = ["global_uniform_negative_sampling"]


def global_uniform_negative_sampling(
    g: DGLGraph,
    num_samples: int,
    exclude_self_loops: bool = True,
    replace: bool = False,
    etype: Etype | None = None,
    redundancy: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Draw pairs of nodes without an edge, uniformly.

    Args:
        g: The graph.
        num_samples: How many to draw. There are fewer only if no more exist.
        exclude_self_loops: Whether to leave out the pairs of a node with itself. Default: True.
        replace: Whether a pair may be drawn twice. Default: False.
        etype: The relation. By default, the first.
        redundancy: A hint of how many draws will be rejected. Here they are always made up. By
            default there is no hint.

    Returns:
        (sources, destinations), as two vectors.

    >>> dgl.sampling.global_uniform_negative_sampling(dgl.graph(([0], [1])), 1)
    (tensor([1]), tensor([0]))
    """
    wanted = as_count(num_samples, "num_samples", "global_uniform_negative_sampling")
    topology, type_id = topology_of(g), 0 if etype is None else g.get_etype_id(etype)
    relation, (u, v) = topology.relations[type_id], topology.schema.ends[type_id]
    without_loops = exclude_self_loops and u == v
    total = relation.num_src * relation.num_dst
    is_sparse = 4 * (relation.num_edges + relation.num_dst + wanted) < total < 2**63
    pairs = (_by_rejection if is_sparse else _by_rank)(relation, wanted, without_loops, replace)
    return _ends(pairs, relation)


def _ends(pairs: Tensor, relation: Relation) -> tuple[Tensor, Tensor]:
    """The nodes of pairs that are numbered by source, and then by destination."""
    src = pairs // max(relation.num_dst, 1)
    return src.to(relation.idtype), pairs.sub(src, alpha=relation.num_dst).to(relation.idtype)


def _by_rejection(relation: Relation, wanted: int, without_loops: bool, replace: bool) -> Tensor:
    """Where most pairs are free, this needs no list of the others."""

    def are_free(pairs: np.ndarray) -> np.ndarray:
        src, dst = _ends(torch.from_numpy(pairs).to(relation.device), relation)
        free = first_edges(relation, src, dst) < 0
        return (free & (src != dst) if without_loops else free).cpu().numpy()

    pairs = draw_until(relation.num_src * relation.num_dst, wanted, replace, are_free)
    return torch.from_numpy(pairs).to(relation.device)


def _by_rank(relation: Relation, wanted: int, without_loops: bool, replace: bool) -> Tensor:
    """Draws among the free pairs alone, however few they are."""
    free_before = relation.plan(
        "free pairs" + " without loops" * without_loops,
        lambda: _free_pairs_before(relation, without_loops),
    )
    free = relation.num_src * relation.num_dst - free_before.shape[0]
    count = wanted if replace and free else min(wanted, free)
    ranks = choice(free, count, replace).to(relation.device)
    # The free pair of some rank lies beyond each taken pair that has at most as many before it.
    return ranks + torch.searchsorted(free_before, ranks, right=True)


def _free_pairs_before(relation: Relation, without_loops: bool) -> Tensor:
    """For each pair that cannot be drawn, in order, how many earlier pairs can."""
    taken, count = sorted_pairs(relation)[0], relation.num_dst
    if without_loops:
        loops = torch.arange(count, device=taken.device) * (count + 1)
        taken = torch.cat([taken, loops]).sort().values
    taken = taken.unique_consecutive()
    return taken - torch.arange(taken.shape[0], device=taken.device)
