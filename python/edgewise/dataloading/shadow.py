"""Zeng et al., "Decoupling the Depth and Scope of Graph Neural Networks" (shaDow), 2021."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from edgewise.base import NID
from edgewise.dataloading.exclusion import EidExcluder
from edgewise.dataloading.lazy_features import set_edge_lazy_features, set_node_lazy_features
from edgewise.dataloading.neighbor_sampler import as_layers
from edgewise.dataloading.nested import to_device
from edgewise.dataloading.sampler import Sampler
from edgewise.graph.dglgraph import DGLGraph
from edgewise.sampling.blocks import sample_block
from edgewise.transforms import node_subgraph


class ShaDowKHopSampler(Sampler):
    """Samples neighbours as NeighborSampler does, and gives the subgraph that they induce.

    A minibatch is (input nodes, output nodes, subgraph). The seeds are the subgraph's first nodes.
    """

    def __init__(
        self,
        fanouts: Sequence[Any],
        replace: bool = False,
        prob: str | None = None,
        prefetch_node_feats: Any = None,
        prefetch_edge_feats: Any = None,
        output_device: Any = None,
    ) -> None:
        super().__init__()
        self.fanouts = as_layers(fanouts, type(self).__name__)
        self.replace = replace
        self.prob = prob
        self.prefetch_node_feats = prefetch_node_feats
        self.prefetch_edge_feats = prefetch_edge_feats
        self.output_device = output_device

    def sample(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Any:
        """(input nodes, output nodes, subgraph), with none of the edges `exclude_eids`."""
        nodes = self._reach(g, seed_nodes, exclude_eids)
        subgraph = EidExcluder(exclude_eids)(node_subgraph(g, nodes))
        set_node_lazy_features(subgraph, self.prefetch_node_feats)
        set_edge_lazy_features(subgraph, self.prefetch_edge_feats)
        return to_device((subgraph.ndata[NID], seed_nodes, subgraph), self.output_device)

    def _reach(self, g: DGLGraph, nodes: Any, exclude_eids: Any) -> Any:
        for fanout in reversed(self.fanouts):
            nodes = self._hop(g, nodes, fanout, exclude_eids).srcdata[NID]
        return nodes

    def _hop(self, g: DGLGraph, nodes: Any, fanout: Any, exclude_eids: Any) -> DGLGraph:
        return sample_block(
            g, nodes, fanout, prob=self.prob, replace=self.replace, exclude_edges=exclude_eids
        )
