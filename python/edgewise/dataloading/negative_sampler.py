"""Draws pairs of nodes to serve as negative examples of edges."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

from edgewise import random
from edgewise.dataloading.typed_ids import edges_by_type
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.placement import answering_device
from edgewise.pipeline.negatives import Pairs, uniform_negatives
from edgewise.pipeline.nested import to_device
from edgewise.pipeline.source import source_of
from edgewise.structure.ids import as_count
from edgewise.structure.schema import CanonicalEtype, EdgesByType

NegativeSampler = Callable[[DGLGraph, Any], Pairs]
"""Gives the negative pairs for a graph and a batch of its edge ids."""


class _BaseNegativeSampler:
    """A subclass defines `_generate` for one relation. Any callable like `__call__` serves too."""

    def _generate(
        self, g: DGLGraph, eids: Tensor, canonical_etype: CanonicalEtype
    ) -> tuple[Tensor, Tensor]:
        raise NotImplementedError(
            f"{type(self).__name__} must define _generate(g, eids, canonical_etype)."
        )

    def __call__(self, g: DGLGraph, eids: EdgesByType) -> Pairs:
        """(sources, destinations) for the edges `eids`; for a dict of ids, a dict of such pairs."""
        by_type = edges_by_type(g, eids, type(self).__name__)
        pairs = {etype: self._generate(g, ids, etype) for etype, ids in by_type.items()}
        if g.is_pinned():
            pairs = to_device(pairs, answering_device(g, eids))
        return pairs if isinstance(eids, Mapping) else next(iter(pairs.values()))


class PerSourceUniform(_BaseNegativeSampler):
    """Pairs the source of each edge with `k` uniform nodes, which may happen to be neighbours.

    Args:
        k: How many pairs each edge gets.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> src, dst = dgl.dataloading.negative_sampler.PerSourceUniform(2)(g, torch.tensor([0]))
    >>> len(src)
    2
    """

    def __init__(self, k: int) -> None:
        self.k = as_count(k, "k", type(self).__name__)

    def _generate(
        self, g: DGLGraph, eids: Tensor, canonical_etype: CanonicalEtype
    ) -> tuple[Tensor, Tensor]:
        source = source_of(g)
        type_id = source.topology.schema.etype_id(canonical_etype)
        return uniform_negatives(source, type_id, eids, self.k)


Uniform = PerSourceUniform


class GlobalUniform(_BaseNegativeSampler):
    """Draws `k` pairs for each edge, uniformly among those that no edge of the relation joins.

    Args:
        k: How many for each edge.
        exclude_self_loops: Whether to leave out the pairs of a node with itself. Default: True.
        replace: Whether a pair may be drawn twice in a batch. Default: False.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> src, dst = dgl.dataloading.negative_sampler.GlobalUniform(2)(g, torch.tensor([0]))
    >>> len(src)
    2
    """

    def __init__(self, k: int, exclude_self_loops: bool = True, replace: bool = False) -> None:
        self.k = as_count(k, "k", type(self).__name__)
        self.exclude_self_loops = exclude_self_loops
        self.replace = replace

    def _generate(
        self, g: DGLGraph, eids: Tensor, canonical_etype: CanonicalEtype
    ) -> tuple[Tensor, Tensor]:
        with random.stream(random.next_key(per_rank=True)):
            return g.global_uniform_negative_sampling(
                len(eids) * self.k, self.exclude_self_loops, self.replace, canonical_etype
            )
