"""Zeng et al., "Decoupling the Depth and Scope of Graph Neural Networks" (shaDow), 2021."""

from __future__ import annotations

from collections.abc import Sequence

from edgewise._kernels.devices import Device
from edgewise.base import NID
from edgewise.dataloading.exclusion import EidExcluder
from edgewise.dataloading.neighbor_sampler import as_layers
from edgewise.dataloading.sampler import (
    Sampler,
)
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import node_frames_of
from edgewise.pipeline.nested import to_device
from edgewise.pipeline.requests import FeatureNames, set_edge_lazy_features, set_node_lazy_features
from edgewise.pipeline.sample import sample_blocks
from edgewise.pipeline.source import NeighborOptions, source_of
from edgewise.structure.schema import EdgesByType, Fanout, NodesByType
from edgewise.transforms.repeats import firsts_by_type, reaching_every_copy


class ShaDowKHopSampler(Sampler):
    """Samples neighbours as NeighborSampler does, and gives the subgraph that they induce.

    A minibatch is (input nodes, output nodes, subgraph). The seeds are the subgraph's first nodes.
    Every copy of a repeated seed gets its messages, and the first alone sends any.

    Args:
        fanouts: For each hop, how many neighbours: a number, or a dict by edge type.
        replace: Whether an edge may be drawn twice. Default: False.
        prob: An edge feature of weights. By default all edges are as likely.
        prefetch_node_feats: Node features for the loader to fetch ahead of their use: a list, or a
            dict of lists by type. By default, none.
        prefetch_edge_feats: The same for edges. By default, none.
        output_device: Where the minibatch goes. By default, where it was sampled.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> dgl.dataloading.ShaDowKHopSampler([5, 5]).sample(g, torch.tensor([2]))[2].num_nodes()
    3
    """

    def __init__(
        self,
        fanouts: Sequence[Fanout],
        replace: bool = False,
        prob: str | None = None,
        prefetch_node_feats: FeatureNames | None = None,
        prefetch_edge_feats: FeatureNames | None = None,
        output_device: Device | None = None,
    ) -> None:
        super().__init__()
        self.fanouts = as_layers(fanouts, type(self).__name__)
        self.replace = replace
        self.prob = prob
        self.prefetch_node_feats = prefetch_node_feats
        self.prefetch_edge_feats = prefetch_edge_feats
        self.output_device = output_device

    def sample(
        self, g: DGLGraph, seed_nodes: NodesByType, exclude_eids: EdgesByType | None = None
    ) -> tuple[NodesByType, NodesByType, DGLGraph]:
        """Sample the subgraph around some nodes.

        Args:
            g: The graph.
            seed_nodes: The output nodes: ids, or a dict of them by type.
            exclude_eids: Edges to leave out. By default there are none.

        Returns:
            (input nodes, output nodes, subgraph).
        """
        nodes = self._reach(g, seed_nodes, exclude_eids)
        subgraph = EidExcluder(exclude_eids)(g.subgraph(nodes, relabel_nodes=True))
        ids = [frame[NID] for frame in node_frames_of(subgraph)]
        bounds = source_of(g).topology.node_counts
        subgraph = reaching_every_copy(subgraph, firsts_by_type(ids, bounds))
        set_node_lazy_features(subgraph, self.prefetch_node_feats)
        set_edge_lazy_features(subgraph, self.prefetch_edge_feats)
        return to_device((subgraph.ndata[NID], seed_nodes, subgraph), self.output_device)

    def _reach(
        self, g: DGLGraph, nodes: NodesByType, exclude_eids: EdgesByType | None
    ) -> NodesByType:
        for fanout in reversed(self.fanouts):
            nodes = self._hop(g, nodes, fanout, exclude_eids).srcdata[NID]
        return nodes

    def _hop(
        self, g: DGLGraph, nodes: NodesByType, fanout: Fanout, exclude_eids: EdgesByType | None
    ) -> DGLGraph:
        options = NeighborOptions("in", self.prob, self.replace, exclude_eids)
        return sample_blocks(source_of(g), nodes, [fanout], options)[0]
