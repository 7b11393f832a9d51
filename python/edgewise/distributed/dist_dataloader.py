"""Loaders that sample a DistGraph in a thread, ahead of the training step."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, cast

import torch
from torch import Tensor

from edgewise import random
from edgewise._kernels.devices import Device
from edgewise._keys import derived
from edgewise.dataloading.edge_prediction import EdgePredictionSampler
from edgewise.dataloading.older import EdgeCollator, NodeCollator, on_graph
from edgewise.dataloading.sampler import (
    GraphSampler,
    NodeSampler,
)
from edgewise.dataloading.typed_ids import edges_by_type, nodes_by_type
from edgewise.distributed import source as source  # which registers DistGraph
from edgewise.distributed.dist_context import current
from edgewise.distributed.dist_graph import DistGraph
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline import items
from edgewise.pipeline.copy import Copier
from edgewise.pipeline.fetch import Fetcher
from edgewise.pipeline.items import Items
from edgewise.structure.ids import as_count
from edgewise.structure.schema import EdgesByType, NodesByType
from edgewise.structure.topology import topology_of

__all__ = [
    "DistDataLoader",
    "DistEdgeDataLoader",
    "DistNodeDataLoader",
    "EdgeCollator",
    "NodeCollator",
]

_AHEAD = 2
_WORKER_OPTIONS = ("num_workers", "pin_memory", "persistent_workers")


class DistDataLoader:
    """Makes batches in a thread, ahead of their use.

    As in DGL it is its own iterator, so `iter(loader)` begins a new epoch and ends the last. A
    subclass may choose the batches in `_next_data`, and begin an epoch by zeroing `recv_idxs`.

    Args:
        dataset: This rank's items.
        batch_size: How many make a batch.
        shuffle: Take them in a new order in each epoch. Default: False.
        collate_fn: Makes a batch from a list of items. By default the list is the batch.
        drop_last: Leave out a last batch that is not full. Default: False.
        queue_size: How many batches to make ahead. By default, two.

    >>> dgl.distributed.initialize()
    >>> list(dgl.distributed.DistDataLoader(range(5), batch_size=2))
    [[0, 1], [2, 3], [4]]
    """

    def __init__(
        self,
        dataset: Sequence[Any] | Tensor,
        batch_size: int,
        shuffle: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        drop_last: bool = False,
        queue_size: int | None = None,
    ) -> None:
        caller = type(self).__name__
        self.dataset, self.shuffle, self.drop_last = dataset, shuffle, drop_last
        self.batch_size = items.as_batch_size(batch_size, caller)
        self.collate_fn: Callable[[Any], object] = collate_fn or list
        self.queue_size = (
            _AHEAD if queue_size is None else as_count(queue_size, "queue_size", caller)
        )
        self.expected_idxs = items.count_batches(len(dataset), self.batch_size, drop_last)
        self.data_idx = items.ordered(len(dataset), None)  # the order of this epoch
        self.current_pos = 0  # in that order
        self.recv_idxs = 0  # how many batches this epoch has given
        self._epoch: Generator[Any, None, None] | None = None

    def __len__(self) -> int:
        return self.expected_idxs

    def __iter__(self) -> Iterator[Any]:
        key = derived(random.next_key(follows_torch=True), current().cluster.rank)
        self.data_idx = items.ordered(len(self.dataset), key if self.shuffle else None)
        self.current_pos = self.recv_idxs = 0
        return self

    def __next__(self) -> Any:
        if self._epoch is None or self.recv_idxs == 0:
            if self._epoch is not None:
                self._epoch.close()
            self._epoch = _epoch_of(weakref.proxy(self))
        batch = next(self._epoch)
        self.recv_idxs += 1
        return batch

    def _next_data(self) -> object:
        """What `collate_fn` gets for the next batch, or None at the end."""
        places = self._next_places()
        return None if places is None else [self.dataset[i] for i in places.tolist()]

    def _next_places(self) -> Tensor | None:
        places = self.data_idx[self.current_pos : self.current_pos + self.batch_size]
        self.current_pos += len(places)
        return places if len(places) >= (self.batch_size if self.drop_last else 1) else None


def _epoch_of(loader: DistDataLoader) -> Generator[Any, None, None]:
    """The batches of one epoch. It holds the `loader` weakly, so its thread ends with that."""
    session, collate = current(), loader.collate_fn
    key = derived(random.next_key(follows_torch=True), session.cluster.rank)
    start = session.progress.clock

    def make(number: int, chosen: object) -> object:
        with items.serving(items.Ticket(chosen, key, number, number)):
            return collate(chosen)

    pool, pending = ThreadPoolExecutor(1), collections.deque[Future[object]]()
    try:
        for number in range(len(loader)):
            if (chosen := loader._next_data()) is None:  # noqa: SLF001
                break
            pending.append(pool.submit(make, number, chosen))
            if len(pending) > loader.queue_size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    # A loop in which no optimizer stepped, such as one rank's evaluation, is no epoch.
    now = session.progress.clock
    if len(loader) == 0 or (now != start and now[2] > 0):
        session.progress.end_epoch()


class _SamplingLoader(DistDataLoader):
    def __init__(
        self,
        g: DistGraph,
        ids: Items,
        sampler: GraphSampler,
        device: Device | None,
        options: dict[str, Any],
    ) -> None:
        self.g, self.graph_sampler = g, sampler
        self.device = torch.device("cpu" if device is None else device)
        self._items = ids
        fetch = Fetcher(g, Copier(self.device))

        def collate(seeds: Items) -> object:
            return fetch(sampler.sample(_as_graph(g), seeds))

        lists = list(ids.values()) if isinstance(ids, Mapping) else [ids]
        options = {"batch_size": 1, **_remove_kwargs_dist(options)}
        every = torch.cat([topology_of(g).arange(0), *lists])
        super().__init__(every, collate_fn=collate, **options)

    def _next_data(self) -> Items | None:
        places = self._next_places()
        return None if places is None else items.take(self._items, places)


class DistNodeDataLoader(_SamplingLoader):
    """Gives (input nodes, output nodes, blocks) for batches of nodes.

    Args:
        g: The graph.
        nids: This rank's nodes: ids, or a dict of them by type.
        graph_sampler: The sampler. The blocks have the features that it names for prefetching.
        device: Where the minibatches go. By default, the CPU.
        kwargs: Those of DistDataLoader.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> loader = dgl.distributed.DistNodeDataLoader(g, [0, 1, 2], sampler, batch_size=2)
    >>> [outputs.tolist() for inputs, outputs, blocks in loader]
    [[0, 1], [2]]
    """

    def __init__(
        self,
        g: DistGraph,
        nids: NodesByType,
        graph_sampler: GraphSampler,
        device: Device | None = None,
        **kwargs: Any,
    ) -> None:
        ids = nodes_by_type(_checked(g, self), nids, "DistNodeDataLoader")
        seeds = ids if isinstance(nids, Mapping) else ids[g.ntypes[0]]
        super().__init__(g, seeds, graph_sampler, device, kwargs)


class DistEdgeDataLoader(_SamplingLoader):
    """Gives (input nodes, pair graph, blocks), with a negative graph before the blocks if asked.

    Args:
        g: The graph.
        eids: This rank's edges: ids, or a dict of them by type.
        graph_sampler: A sampler of nodes, or a result of `as_edge_prediction_sampler`.
        device: Where the minibatches go. By default, the CPU.
        kwargs: Those of DistDataLoader and, with a sampler of nodes, of `EdgeCollator`.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> loader = dgl.distributed.DistEdgeDataLoader(g, [0, 1, 2], sampler, batch_size=2)
    >>> [pairs.num_edges() for inputs, pairs, blocks in loader]
    [2, 1]
    """

    def __init__(
        self,
        g: DistGraph,
        eids: EdgesByType,
        graph_sampler: NodeSampler | EdgePredictionSampler,
        device: Device | None = None,
        **kwargs: Any,
    ) -> None:
        ids = edges_by_type(_checked(g, self), eids, "DistEdgeDataLoader")
        seeds = ids if isinstance(eids, Mapping) else ids[g.canonical_etypes[0]]
        if not isinstance(graph_sampler, EdgePredictionSampler):
            names = ("exclude", "reverse_eids", "reverse_etypes", "negative_sampler")
            given = {name: kwargs.pop(name) for name in names if name in kwargs}
            graph_sampler = on_graph(graph_sampler, kwargs.pop("g_sampling", None))
            graph_sampler = EdgePredictionSampler(graph_sampler, **given)
        super().__init__(g, seeds, graph_sampler, device, kwargs)


def _checked(g: DistGraph, loader: DistDataLoader) -> DGLGraph:
    if not isinstance(g, DistGraph):
        advice = " Use dgl.dataloading.DataLoader." if isinstance(g, DGLGraph) else ""
        raise DGLError(f"{type(loader).__name__}: g is a {type(g).__name__}, no DistGraph.{advice}")
    return _as_graph(g)


def _as_graph(g: DistGraph) -> DGLGraph:
    """Samplers are typed for a DGLGraph. Those that go through `source_of` take either kind."""
    return cast(DGLGraph, g)


def _remove_kwargs_dist(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Remove from `kwargs` the hints for worker processes, which these loaders lack."""
    for name in _WORKER_OPTIONS:
        kwargs.pop(name, None)
    return kwargs
