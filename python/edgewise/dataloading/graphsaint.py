"""Zeng et al., "GraphSAINT: Graph Sampling Based Inductive Learning Method", 2020."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor

from edgewise import random
from edgewise._kernels.devices import Device
from edgewise.dataloading.sampler import (
    Sampler,
)
from edgewise.dataloading.typed_ids import retyped, untyped
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.ops.arguments import check_choice
from edgewise.pipeline.requests import FeatureNames, set_edge_lazy_features, set_node_lazy_features
from edgewise.sampling import random_walk
from edgewise.structure.ids import as_count
from edgewise.structure.relation import Relation
from edgewise.structure.topology import topology_of
from edgewise.transforms import node_subgraph


class _Population(NamedTuple):
    origin: list[Relation]
    graph: DGLGraph
    cumulative: Tensor | None  # running total of the weights


class SAINTSampler(Sampler):
    """Gives the subgraph induced by random nodes. The loader's indices only count the batches.

    Args:
        mode: "node" draws nodes in proportion to out-degree (at least 1). "edge" takes the ends of
            edges drawn in proportion to 1 / out-degree(u) + 1 / in-degree(v). "walk" takes the
            nodes on walks from uniform roots.
        budget: The number of draws, or for walks (roots, steps).
        cache: Whether to keep the probabilities between batches. Default: True.
        prefetch_ndata: Node features for the loader to fetch ahead of their use: a list, or a dict
            of lists by type. By default, none.
        prefetch_edata: The same for edges. By default, none.
        output_device: Where the minibatch goes. Default: "cpu".

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> dgl.dataloading.SAINTSampler("walk", budget=(1, 2)).sample(g, None).num_nodes()
    3
    """

    def __init__(
        self,
        mode: str,
        budget: int | Sequence[int],
        cache: bool = True,
        prefetch_ndata: FeatureNames | None = None,
        prefetch_edata: FeatureNames | None = None,
        output_device: Device | None = "cpu",
    ) -> None:
        super().__init__()
        check_choice(mode, ("node", "edge", "walk"), "mode", "SAINTSampler")
        if mode == "walk" and not (isinstance(budget, (tuple, list)) and len(budget) == 2):
            raise DGLError(f"SAINTSampler: a budget of walks is (roots, steps), not {budget!r}.")
        for number in cast(Sequence[int], budget) if mode == "walk" else [budget]:
            as_count(number, "budget", "SAINTSampler")
        self.mode = mode
        self.budget = budget
        self.cache = cache
        self.prefetch_ndata = prefetch_ndata or []
        self.prefetch_edata = prefetch_edata or []
        self.output_device = output_device
        self._cached: _Population | None = None

    def sample(self, g: DGLGraph, indices: object) -> DGLGraph:
        """Draw one subgraph.

        Args:
            g: The graph.
            indices: The loader's batch, which only counts the calls.

        Returns:
            The subgraph, with the old ids in `NID` and `EID`.
        """
        with random.stream(random.next_key(per_rank=True, follows_torch=True)):
            nodes = self._draw(self._population(g))
        subgraph = node_subgraph(g, retyped(g, nodes.unique()))
        set_node_lazy_features(subgraph, self.prefetch_ndata)
        set_edge_lazy_features(subgraph, self.prefetch_edata)
        return subgraph.to(self.output_device)

    def prepare_graph(self, g: DGLGraph) -> None:
        """Make the formats of `g`, and the probabilities if they are kept.

        Args:
            g: The graph.
        """
        super().prepare_graph(g)
        if self.cache:
            topology_of(self._population(g).graph).relation().csr()

    def _draw(self, population: _Population) -> Tensor:
        _, plain, cumulative = population
        if cumulative is None:
            count, steps = cast(Sequence[int], self.budget)
            roots = random.choice(plain.num_nodes(), count).to(plain.device, plain.idtype)
            walks = random_walk(plain, roots, length=steps)[0]
            return walks[walks >= 0]
        points = torch.from_numpy(random.generator().random(self.budget)).to(plain.device)
        ids = torch.searchsorted(cumulative[:-1], points * cumulative[-1], right=True)
        if self.mode == "node":
            return ids
        return torch.cat(topology_of(plain).relation().endpoints(ids))

    def _population(self, g: DGLGraph) -> _Population:
        if self._cached is not None and self._cached.origin is topology_of(g).relations:
            return self._cached
        if (g.num_edges() if self.mode == "edge" else g.num_nodes()) == 0:
            raise DGLError(f"SAINTSampler: the graph is empty, so no {self.mode} can be drawn.")
        plain = untyped(g)
        relation, cumulative = topology_of(plain).relation(), None
        if self.mode == "node":
            cumulative = relation.degrees("u").clamp(min=1).cumsum(0, dtype=torch.float64)
        elif self.mode == "edge":
            src, dst = relation.coo()
            weights = 1 / relation.degrees("u")[src] + 1 / relation.degrees("v")[dst]
            cumulative = weights.cumsum(0, dtype=torch.float64)
        population = _Population(topology_of(g).relations, plain, cumulative)
        self._cached = population if self.cache else None
        return population
