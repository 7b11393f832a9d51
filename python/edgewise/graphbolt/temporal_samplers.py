"""The stages that sample only the past of each seed."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor
from torch.utils.data import functional_datapipe

from edgewise.errors import DGLError
from edgewise.graphbolt.compaction import handed_down
from edgewise.graphbolt.fused_graph import FusedCSCSamplingGraph
from edgewise.graphbolt.samplers import Fanouts, Sample, SubgraphSampler, layers_around, outwards
from edgewise.graphbolt.stages import Pipe
from edgewise.graphbolt.subgraphs import SampledSubgraph
from edgewise.graphbolt.type_keys import Tensors


@functional_datapipe("temporal_sample_neighbor")
class TemporalNeighborSampler(SubgraphSampler):
    """The stage `temporal_sample_neighbor`: in every layer, only what is earlier than its seed.

    The minibatch needs a `timestamp` for each seed. With a `pre_time_window`, what is that much
    earlier or more is left out too. Seeds share no nodes, since each has a past of its own.

    Args:
        datapipe: The stage before.
        graph: The graph.
        fanouts: As in `NeighborSampler`.
        replace: Whether an edge may be drawn twice. Default: False.
        prob_name: An edge attribute of weights, or a mask. By default all edges are as likely.
        node_timestamp_attr_name: The node attribute with the time of each node. By default nodes
            have no time.
        edge_timestamp_attr_name: The edge attribute with the time of each edge. By default edges
            have no time.

    >>> import dgl.graphbolt as gb
    >>> g = dgl.graph(([1, 2], [0, 0]))
    >>> g.edata["time"] = torch.tensor([10, 30])
    >>> graph = gb.from_dglgraph(g, is_homogeneous=True)
    >>> seeds = gb.ItemSet((torch.tensor([0]), torch.tensor([20])), names=("seeds", "timestamp"))
    >>> items = gb.ItemSampler(seeds, batch_size=1)
    >>> stages = gb.TemporalNeighborSampler(items, graph, [5], edge_timestamp_attr_name="time")
    >>> next(iter(stages)).input_nodes
    tensor([0, 1])
    """

    def __init__(
        self,
        datapipe: Pipe,
        graph: FusedCSCSamplingGraph,
        fanouts: Fanouts,
        replace: bool = False,
        prob_name: str | None = None,
        node_timestamp_attr_name: str | None = None,
        edge_timestamp_attr_name: str | None = None,
    ) -> None:
        super().__init__(datapipe)
        self.graph = graph
        self.fanouts = outwards(fanouts, graph, type(self).__name__)
        self.replace = replace
        self.prob_name = prob_name
        self.node_timestamp_attr_name = node_timestamp_attr_name
        self.edge_timestamp_attr_name = edge_timestamp_attr_name

    def sample_subgraphs(
        self,
        seeds: Tensors,
        seeds_timestamp: Tensors | None,
        seeds_pre_time_window: Tensors | None = None,
    ) -> Sample:
        """Sample the layers around some seeds.

        Args:
            seeds: The destinations of the last layer.
            seeds_timestamp: The time of each.
            seeds_pre_time_window: How far back each looks. By default there is no limit.

        Returns:
            (the input nodes, a list of layers of which the last ends at the seeds).
        """
        if seeds_timestamp is None:
            raise DGLError(
                f"{type(self).__name__}: the minibatch has no timestamp. Give the ItemSet a "
                "column of that name."
            )
        times, windows = seeds_timestamp, seeds_pre_time_window
        names = (self.prob_name, self.node_timestamp_attr_name, self.edge_timestamp_attr_name)

        def sample(nodes: Tensors, fanout: Tensor) -> SampledSubgraph:
            nonlocal times, windows
            layer = self._method()(nodes, times, fanout, self.replace, windows, *names)
            times = handed_down(layer.sampled_csc, times)
            windows = None if windows is None else handed_down(layer.sampled_csc, windows)
            return layer

        return layers_around(self.graph, seeds, self.fanouts, sample, deduplicate=False)

    def _method(self) -> Callable[..., SampledSubgraph]:
        return self.graph.temporal_sample_neighbors


@functional_datapipe("temporal_sample_layer_neighbor")
class TemporalLayerNeighborSampler(TemporalNeighborSampler):
    """The stage `temporal_sample_layer_neighbor`.

    It is `TemporalNeighborSampler`, but its seeds tend to draw the same neighbours.

    Args:
        datapipe: The stage before.
        graph: The graph.
        fanouts: As in `NeighborSampler`.
        replace: Whether an edge may be drawn twice. Default: False.
        prob_name: An edge attribute of weights, or a mask. By default all edges are as likely.
        node_timestamp_attr_name: The node attribute with the time of each node. By default nodes
            have no time.
        edge_timestamp_attr_name: The edge attribute with the time of each edge. By default edges
            have no time.

    >>> import dgl.graphbolt as gb
    >>> g = dgl.graph(([1, 2], [0, 0]))
    >>> g.edata["time"] = torch.tensor([10, 30])
    >>> graph = gb.from_dglgraph(g, is_homogeneous=True)
    >>> seeds = gb.ItemSet((torch.tensor([0]), torch.tensor([20])), names=("seeds", "timestamp"))
    >>> items = gb.ItemSampler(seeds, batch_size=1)
    >>> stages = gb.TemporalLayerNeighborSampler(items, graph, [5], edge_timestamp_attr_name="time")
    >>> next(iter(stages)).input_nodes
    tensor([0, 1])
    """

    def _method(self) -> Callable[..., SampledSubgraph]:
        return self.graph.temporal_sample_layer_neighbors
