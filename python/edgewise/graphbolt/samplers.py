"""The stages that find the layers around the seeds."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.utils.data import functional_datapipe

from edgewise import random
from edgewise._kernels.devices import tensor_of
from edgewise._keys import derived
from edgewise.dataloading.neighbor_sampler import as_layers
from edgewise.errors import DGLError
from edgewise.graphbolt.batch import MiniBatch
from edgewise.graphbolt.compaction import (
    compact_csc_format,
    deduplicated,
    destinations,
)
from edgewise.graphbolt.fused_graph import FusedCSCSamplingGraph
from edgewise.graphbolt.seeds import start_of
from edgewise.graphbolt.stages import MiniBatchTransformer, Pipe, as_minibatch
from edgewise.graphbolt.subgraphs import SampledSubgraph
from edgewise.graphbolt.type_keys import Tensors, keyed, unkeyed
from edgewise.pipeline.items import current_ticket
from edgewise.structure.ids import as_count

Fanouts = Sequence[int | Sequence[int] | Tensor]
Sample = tuple[Tensors, list[SampledSubgraph]]
"""(input nodes, layers)."""

# The attributes in which stages between the first and the last of a sampler find its `Start`.
_START = ("_seed_nodes", "_seeds_timestamp", "_seeds_pre_time_window")


@functional_datapipe("sample_subgraph")
class SubgraphSampler(MiniBatchTransformer):
    """The base of samplers. A subclass writes `sample_subgraphs`, or else `sampling_stages`.

    Args:
        datapipe: The stage before.
        args: Passed to `sampling_stages`.
        kwargs: The same.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> class SeedsAlone(gb.SubgraphSampler):
    ...     def sample_subgraphs(self, seeds):
    ...         return seeds, []
    >>> next(iter(SeedsAlone(items))).input_nodes
    tensor([1])
    """

    def __init__(self, datapipe: Pipe, *args: object, **kwargs: object) -> None:
        started = MiniBatchTransformer(datapipe, _begin)
        super().__init__(self.sampling_stages(started, *args, **kwargs), _finish)

    def sampling_stages(self, datapipe: Pipe) -> Pipe:
        """The stages that set the `sampled_subgraphs` and `input_nodes` of each minibatch.

        Args:
            datapipe: Gives minibatches with the nodes to start from in `_seed_nodes`.

        Returns:
            The last of those stages.
        """
        return MiniBatchTransformer(datapipe, self._sample)

    def sample_subgraphs(
        self,
        seeds: Tensors,
        seeds_timestamp: Tensors | None,
        seeds_pre_time_window: Tensors | None = None,
    ) -> Sample:
        """Sample the layers. An override may leave out the arguments that it does not need.

        Args:
            seeds: The destinations of the last layer.
            seeds_timestamp: The time of each, if the minibatch has a `timestamp`.
            seeds_pre_time_window: How far back each looks, if it has a `pre_time_window`. By
                default there is no limit.

        Returns:
            (the input nodes, a list of layers of which the last ends at the seeds).
        """
        raise NotImplementedError(f"{type(self).__name__} must define sample_subgraphs.")

    def _sample(self, minibatch: MiniBatch) -> MiniBatch:
        start = [vars(minibatch)[name] for name in _START]
        parameters = inspect.signature(self.sample_subgraphs).parameters.values()
        if not any(each.kind == each.VAR_POSITIONAL for each in parameters):
            del start[sum(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters) :]
        minibatch.input_nodes, minibatch.sampled_subgraphs = self.sample_subgraphs(*start)
        return minibatch


def _begin(batch: MiniBatch) -> MiniBatch:
    start = start_of(as_minibatch(batch, "sample_subgraph"))
    vars(batch).update(zip(_START, start, strict=True))
    return batch


def _finish(batch: MiniBatch) -> MiniBatch:
    for name in _START:
        vars(batch).pop(name, None)
    return batch


def layers_around(
    graph: FusedCSCSamplingGraph,
    seeds: Tensors,
    fanouts: Iterable[Tensor],
    sample: Callable[[Tensors, Tensor], SampledSubgraph],
    deduplicate: bool,
) -> Sample:
    """A layer for each of `fanouts`, from the `seeds` outwards. `sample` draws one from `graph`."""
    is_fresh = type(graph) is FusedCSCSamplingGraph  # another may keep the edges that it gives
    compact = partial(deduplicated, overwrite=is_fresh) if deduplicate else compact_csc_format
    layers: list[SampledSubgraph] = []
    for fanout in fanouts:
        layers.insert(0, layer := sample(seeds, fanout))
        columns = unkeyed(destinations(keyed(layer.sampled_csc), keyed(seeds), "sample_subgraph"))
        seeds, layer.sampled_csc = compact(layer.sampled_csc, columns)[:2]
        layer.original_column_node_ids, layer.original_row_node_ids = columns, seeds
    return seeds, layers


def outwards(fanouts: Fanouts, graph: FusedCSCSamplingGraph, caller: str) -> list[Tensor]:
    """The checked `fanouts` as vectors, with that of the seeds first."""
    layers = [tensor_of(each).reshape(-1) for each in as_layers(fanouts, caller)]
    if isinstance(graph, FusedCSCSamplingGraph):
        for layer in layers:
            graph.prepare(layer, caller)
    return layers[::-1]


@functional_datapipe("sample_neighbor")
class NeighborSampler(SubgraphSampler):
    """The stage `sample_neighbor`, which gives each node of each layer some of its in-edges.

    Args:
        datapipe: The stage before.
        graph: The graph.
        fanouts: For each layer, how many: one number for all edge types together, or a vector with
            one for each. -1 takes all. The last layer ends at the seeds.
        replace: Whether an edge may be drawn twice. Default: False.
        prob_name: An edge attribute of weights, or a mask. By default all edges are as likely.
        deduplicate: Whether edges from one node share their source. Default: True.
        overlap_fetch: A hint for a GPU that samples a pinned graph, as are the next three. Default:
            False.
        num_gpu_cached_edges: How many edges it may keep. Default: 0.
        gpu_cache_threshold: After how many visits it may keep them. Default: 1.
        asynchronous: Whether its kernels may run ahead. Default: False.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> next(iter(items.sample_neighbor(graph, [5, 5]))).input_nodes
    tensor([1, 0, 2])
    """

    def __init__(
        self,
        datapipe: Pipe,
        graph: FusedCSCSamplingGraph,
        fanouts: Fanouts,
        replace: bool = False,
        prob_name: str | None = None,
        deduplicate: bool = True,
        overlap_fetch: bool = False,
        num_gpu_cached_edges: int = 0,
        gpu_cache_threshold: int = 1,
        asynchronous: bool = False,
    ) -> None:
        super().__init__(datapipe)
        self.graph = graph
        self.fanouts = outwards(fanouts, graph, type(self).__name__)
        self.replace = replace
        self.prob_name = prob_name
        self.deduplicate = deduplicate

    def sample_subgraphs(
        self,
        seeds: Tensors,
        seeds_timestamp: Tensors | None = None,
        seeds_pre_time_window: Tensors | None = None,
    ) -> Sample:
        """Sample the layers around some seeds.

        Args:
            seeds: The destinations of the last layer.
            seeds_timestamp: For the temporal samplers alone. By default there are no times.
            seeds_pre_time_window: The same. By default there is no limit.

        Returns:
            (the input nodes, a list of layers of which the last ends at the seeds).
        """
        return layers_around(
            self.graph, seeds, self.fanouts, self._layer_sampler(), self.deduplicate
        )

    def _layer_sampler(self) -> Callable[[Tensors, Tensor], SampledSubgraph]:
        """What draws the layers of one minibatch."""
        return lambda seeds, fanout: self.graph.sample_neighbors(
            seeds, fanout, self.replace, self.prob_name
        )


@functional_datapipe("sample_layer_neighbor")
class LayerNeighborSampler(NeighborSampler):
    """The stage `sample_layer_neighbor` (Balin and Çatalyürek, 2023).

    Each node gets as many edges as from `NeighborSampler`, but nodes tend to draw the same
    neighbours, so that there are fewer features to fetch.

    Args:
        datapipe: The stage before.
        graph: The graph.
        fanouts: As in `NeighborSampler`.
        replace: Whether an edge may be drawn twice. Default: False.
        prob_name: An edge attribute of weights, or a mask. By default all edges are as likely.
        deduplicate: Whether edges from one node share their source. Default: True.
        layer_dependency: Whether all layers favour the same neighbours. Default: False.
        batch_dependency: Over how many minibatches the favoured neighbours change. Default: 1.
        overlap_fetch: A hint for a GPU that samples a pinned graph, as are the next three. Default:
            False.
        num_gpu_cached_edges: How many edges it may keep. Default: 0.
        gpu_cache_threshold: After how many visits it may keep them. Default: 1.
        asynchronous: Whether its kernels may run ahead. Default: False.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> next(iter(items.sample_layer_neighbor(graph, [5, 5]))).input_nodes
    tensor([1, 0, 2])
    """

    def __init__(
        self,
        datapipe: Pipe,
        graph: FusedCSCSamplingGraph,
        fanouts: Fanouts,
        replace: bool = False,
        prob_name: str | None = None,
        deduplicate: bool = True,
        layer_dependency: bool = False,
        batch_dependency: int = 1,
        overlap_fetch: bool = False,
        num_gpu_cached_edges: int = 0,
        gpu_cache_threshold: int = 1,
        asynchronous: bool = False,
    ) -> None:
        super().__init__(datapipe, graph, fanouts, replace, prob_name, deduplicate)
        if as_count(batch_dependency, "batch_dependency", "LayerNeighborSampler") == 0:
            raise DGLError("LayerNeighborSampler: batch_dependency must be at least 1.")
        self.layer_dependency = layer_dependency
        self.batch_dependency = batch_dependency
        self._key = random.next_key(per_rank=True) if batch_dependency > 1 else 0
        self._steps = 0

    def _layer_sampler(self) -> Callable[[Tensors, Tensor], SampledSubgraph]:
        ticket, self._steps = current_ticket(), self._steps + 1
        period, step = divmod(ticket.step if ticket else self._steps - 1, self.batch_dependency)
        key = self._key if self.batch_dependency > 1 else random.next_key(per_rank=True)
        layers = iter(range(len(self.fanouts)))

        def sample(seeds: Tensors, fanout: Tensor) -> SampledSubgraph:
            layer = 0 if self.layer_dependency else next(layers)
            keys = torch.tensor([derived(key, layer, period + i) for i in (0, 1)], device="cpu")
            return self.graph.sample_layer_neighbors(
                seeds, fanout, self.replace, self.prob_name, keys, step / self.batch_dependency
            )

        return sample


@functional_datapipe("sample_in_subgraph")
class InSubgraphSampler(SubgraphSampler):
    """The stage `sample_in_subgraph`, which makes one layer of all edges into the seeds.

    Args:
        datapipe: The stage before.
        graph: The graph.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> next(iter(items.sample_in_subgraph(graph))).input_nodes
    tensor([1, 0])
    """

    def __init__(self, datapipe: Pipe, graph: FusedCSCSamplingGraph) -> None:
        super().__init__(datapipe)
        self.graph = graph

    def sample_subgraphs(
        self,
        seeds: Tensors,
        seeds_timestamp: Tensors | None = None,
        seeds_pre_time_window: Tensors | None = None,
    ) -> Sample:
        """Sample the layers around some seeds.

        Args:
            seeds: Its destinations.
            seeds_timestamp: For the temporal samplers alone. By default there are no times.
            seeds_pre_time_window: The same. By default there is no limit.

        Returns:
            (the input nodes, a list of layers of which the last ends at the seeds).
        """
        every = [torch.tensor([-1])]
        return layers_around(
            self.graph, seeds, every, lambda nodes, _: self.graph.in_subgraph(nodes), True
        )
