"""A DistGraph as the stages of a loader see it."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from edgewise.distributed.dist_graph import DistGraph
from edgewise.distributed.graph_services import sampled_edges
from edgewise.features.store import FeatureStore, TensorStore
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import blank_frames
from edgewise.pipeline.source import NeighborOptions, Source, source_of
from edgewise.sampling.arguments import read_seeds
from edgewise.structure.schema import Fanout, NodesByType
from edgewise.structure.topology import topology_of
from edgewise.transforms.compaction import block_of, for_every_seed, layer_of


class DistSource(Source):
    """Asks the ranks that own the parts of `graph`. A minibatch gets only requested features."""

    def __init__(self, graph: DistGraph) -> None:
        topology = topology_of(graph)
        counts = topology.node_counts, topology.edge_counts
        super().__init__(topology, *(blank_frames(each, topology) for each in counts))
        self._graph = graph

    def blocks(
        self, seeds: NodesByType, fanouts: Sequence[Fanout], options: NeighborOptions
    ) -> Iterator[DGLGraph]:
        """A block for each of `fanouts`, from the `seeds` outwards."""
        topology = self.topology
        nodes = read_seeds(topology, seeds, topology.device, "sample_neighbors")
        for fanout in fanouts:
            distinct = dict(zip(topology.schema.ntypes, map(torch.unique, nodes), strict=True))
            edges = sampled_edges(self._graph, distinct, fanout, options)
            ends, edge_ids = [each[:2] for each in edges], [each.ids for each in edges]
            turned = options.edge_dir == "out"  # so that messages still reach the seeds
            ends = [(dst, src) for src, dst in ends] if turned else ends
            layer = layer_of(topology, ends, edge_ids, nodes, nodes, turned=turned)
            block = block_of(layer, self.node_frames, self.edge_frames)
            yield for_every_seed(block, topology.node_counts)
            nodes = layer.sources

    def endpoints(self, type_id: int, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The ends of the edges `ids` of the relation `type_id`."""
        return self._graph.find_edges(ids, self.topology.schema.canonical_etypes[type_id])

    def stores(self, of_edges: bool, type_id: int) -> Mapping[str, FeatureStore]:
        """The features of the node or edge type `type_id`."""
        schema = self.topology.schema
        if of_edges:
            features = self._graph.edges[schema.canonical_etypes[type_id]].data
        else:
            features = self._graph.nodes[schema.ntypes[type_id]].data
        return {k: TensorStore(v) if isinstance(v, Tensor) else v for k, v in features.items()}


source_of.register(DistGraph, DistSource)
