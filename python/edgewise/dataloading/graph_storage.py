"""A user's own graph storage, as the stages of a loader see it.

It is any object with those methods of a graph that its sampler calls. docs/minibatch.md lists them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import torch
from torch import Tensor

from edgewise._kernels.devices import CPU
from edgewise.base import NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.features.lazy import Column, Deferred
from edgewise.features.store import FeatureStore
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline.source import NeighborOptions, Source, source_of
from edgewise.sampling.blocks import frontier_block
from edgewise.storages import FeatureStorage, Pending, wrap_storage
from edgewise.structure.schema import HOMOGENEOUS, Etype, Fanout, NodesByType, Schema
from edgewise.structure.topology import Topology
from edgewise.transforms.repeats import without_repeats

_UNKNOWN = 2**63 - 1  # a count that refuses no id


class Outline(Topology):
    """The types and sizes of a graph whose edges are elsewhere.

    Args:
        schema: The types.
        node_counts: The number of nodes of each node type.
        edge_counts: The same for edges.
    """

    def __init__(self, schema: Schema, node_counts: list[int], edge_counts: list[int]) -> None:
        self.schema = schema
        self.node_counts, self._edge_counts = node_counts, edge_counts
        self.node_members, self.edge_members = {}, {}
        self.idtype, self.device = torch.int64, CPU

    @property
    def edge_counts(self) -> list[int]:
        """The number of edges of each edge type."""
        return self._edge_counts


class StorageSource(Source):
    """Calls the methods of a graph storage, whatever else it may have.

    Args:
        storage: The user's object.
        device: Where its feature storages are asked to put rows.
        pin: Whether they are asked to stage those in pinned memory.
    """

    prefers_stores = True

    def __init__(self, storage: object, device: torch.device = CPU, pin: bool = False) -> None:
        self._graph, self._device, self._pin = cast(DGLGraph, storage), device, pin
        outline = _outline(self._graph)
        node_frames, edge_frames = (
            [Frame(count, outline.device) for count in counts]
            for counts in (outline.node_counts, outline.edge_counts)
        )
        super().__init__(outline, node_frames, edge_frames)

    def blocks(
        self, seeds: NodesByType, fanouts: Sequence[Fanout], options: NeighborOptions
    ) -> Iterator[DGLGraph]:
        """A block for each of `fanouts`, with the features that `sample_neighbors` gave."""
        for fanout in fanouts:
            frontier = self._graph.sample_neighbors(
                without_repeats(seeds), fanout, output_device=None, **options._asdict()
            )
            if options.edge_dir == "out":
                frontier = frontier.reverse(copy_edata=True)
            yield (block := frontier_block(frontier, seeds))
            seeds = block.srcdata[NID]

    def endpoints(self, type_id: int, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The ends of the edges `ids` of the relation `type_id`."""
        return self._graph.find_edges(ids, etype=self.topology.schema.canonical_etypes[type_id])

    def stores(self, of_edges: bool, type_id: int) -> Mapping[str, FeatureStore]:
        """The feature storages of the node or edge type `type_id`."""
        schema = self.topology.schema
        owner = (schema.canonical_etypes if of_edges else schema.ntypes)[type_id]
        count = (self.edge_frames if of_edges else self.node_frames)[type_id].num_rows
        method = "get_edge_storage" if of_edges else "get_node_storage"
        return _Stores(self._graph, method, owner, (count, self._device, self._pin))


@source_of.register(object)
def _source_of_storage(graph: object) -> Source:
    if not is_graph_storage(graph):
        raise DGLError(f"Expected a graph to sample, but got {type(graph).__name__}.")
    return StorageSource(graph)


def fetching_from(graph: object, device: torch.device, pin: bool) -> object:
    """What a `Fetcher` for `device` takes for any `graph`. A storage is also told of `pin`."""
    is_storage = source_of.dispatch(type(graph)) is _source_of_storage
    return StorageSource(graph, device, pin) if is_storage else graph


def is_graph_storage(graph: object) -> bool:
    """Whether `graph` has any method with which a sampler or a loader could begin."""
    names = ("sample_neighbors", "subgraph", "edge_subgraph", "get_node_storage", "num_nodes")
    return any(hasattr(graph, name) for name in names)


def _outline(g: DGLGraph) -> Outline:
    """A storage need not tell its types, if it has one of each, or its sizes."""
    is_typed = hasattr(g, "canonical_etypes") and hasattr(g, "ntypes")
    schema = Schema(g.ntypes, g.canonical_etypes) if is_typed else HOMOGENEOUS
    node_counts, edge_counts = (
        [_count(g, method, each, len(types) == 1) for each in types]
        for method, types in (("num_nodes", schema.ntypes), ("num_edges", schema.canonical_etypes))
    )
    outline = Outline(schema, node_counts, edge_counts)
    outline.idtype = getattr(g, "idtype", torch.int64)
    outline.device = torch.device(getattr(g, "device", CPU))
    return outline


def _count(g: DGLGraph, method: str, owner: Etype, is_only: bool) -> int:
    if not hasattr(g, method):
        return _UNKNOWN
    return int(getattr(g, method)() if is_only else getattr(g, method)(owner))


class StorageStore:
    """A user's feature storage as a feature store.

    Args:
        storage: What `wrap_storage` takes.
        count: The number of its rows.
        device: Where it is asked to put them.
        pin: Whether it is asked to stage them in pinned memory.
    """

    def __init__(self, storage: object, count: int, device: torch.device, pin: bool) -> None:
        self._storage: FeatureStorage = wrap_storage(storage)
        self._count, self._device, self._pin = count, device, pin

    def __len__(self) -> int:
        return self._count

    def read(self, ids: Tensor) -> Tensor:
        """The rows `ids`."""
        return arrived(self._storage.fetch(ids, self._device, self._pin))

    def read_later(self, ids: Tensor) -> Column:
        """The rows `ids`, which are asked for now and waited for when they are read."""
        coming = self._storage.fetch(ids, self._device, self._pin)

        def receive(ids: Tensor) -> Tensor:
            rows = arrived(coming)
            if not isinstance(rows, Tensor) or rows.shape[:1] != ids.shape:
                raise DGLError(
                    f"DataLoader: {type(self._storage).__name__}.fetch must give a tensor of "
                    f"{len(ids)} rows, but gave {getattr(rows, 'shape', type(rows).__name__)}."
                )
            return rows

        return Deferred(ids, None, receive)

    def version(self) -> None:
        """Unknown."""


def arrived(fetched: Tensor | Pending) -> Tensor:
    """What a storage's `fetch` gave, once it is there."""
    return fetched.wait() if hasattr(fetched, "wait") else fetched


class _Stores(Mapping[str, FeatureStore]):
    """A storage lists no features: it is asked for each, and raises KeyError if it has none."""

    def __init__(
        self, g: DGLGraph, method: str, owner: Etype, options: tuple[int, torch.device, bool]
    ) -> None:
        self._get, self._owner, self._options = getattr(g, method, None), owner, options
        self._found: dict[str, FeatureStore] = {}

    def __getitem__(self, name: str) -> FeatureStore:
        if name not in self._found and self._get is not None:
            self._found[name] = StorageStore(self._get(name, self._owner), *self._options)
        return self._found[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)
