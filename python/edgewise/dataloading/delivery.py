"""DataLoader's last two stages, fetch and copy, with its options for them."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch

from edgewise.dataloading.graph_storage import arrived, fetching_from
from edgewise.dataloading.typed_ids import outline_of
from edgewise.errors import DGLError
from edgewise.features.frame import LazyFeature, MissingFeatureError
from edgewise.fusion.input_nodes import with_input_nodes_followed
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline.copy import Copier
from edgewise.pipeline.fetch import FeatureKey, Fetcher
from edgewise.pipeline.nested import map_nested
from edgewise.storages import FeatureStorage
from edgewise.structure.ids import as_count

GpuCache = Mapping[str, Mapping[Any, int]]
"""{"node" or "edge": {feature or (feature, type): rows}}."""

_OPTIONS = ("_graph", "_device", "_pin", "_stream", "_cache_sizes")


class Delivery:
    """With `pin`, copies pass through pinned memory; with `side_stream`, they overlap training."""

    def __init__(
        self,
        graph: DGLGraph,
        device: torch.device,
        pin: bool,
        side_stream: bool,
        cache_sizes: GpuCache | None,
    ) -> None:
        self._graph = graph
        self._device = device
        self._pin = pin
        self._stream = torch.cuda.Stream(device) if side_stream else None
        self._cache_sizes = _cache_sizes(graph, cache_sizes or {})

    def run(
        self, batches: Iterator[Any], threaded: bool, attached: Mapping[str, FeatureStorage]
    ) -> Generator[Any, None, None]:
        """The delivered batches. With `threaded`, each is made while the one before is in use."""
        return self._stages[0].run(self.of_one(attached), batches, threaded)

    def of_one(self, attached: Mapping[str, FeatureStorage]) -> Callable[[Any], Any]:
        """What delivers one batch, on the current stream.

        A `LazyFeature` outside any graph stands for rows of one of the `attached` storages.
        """
        fetcher = self._stages[1]

        def fetch(item: object) -> object:
            if not isinstance(item, LazyFeature):
                return item
            if item.name is None or item.name not in attached:
                raise MissingFeatureError(
                    f"DataLoader: the minibatch asks for {item.name!r}, but attach_data has been "
                    f"given only {list(attached)}."
                )
            return arrived(attached[item.name].fetch(item.id_, self._device, self._pin))

        return lambda batch: with_input_nodes_followed(fetcher(map_nested(fetch, batch)))

    def __getstate__(self) -> dict[str, object]:
        """The options alone: a cache is not worth storing."""
        return {name: vars(self)[name] for name in _OPTIONS}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({name: state[name] for name in _OPTIONS})

    @cached_property
    def _stages(self) -> tuple[Copier, Fetcher]:
        copier = Copier(self._device, self._pin, self._stream)
        graph = fetching_from(self._graph, self._device, self._pin)
        return copier, Fetcher(graph, copier, self._cache_sizes)


def _cache_sizes(g: DGLGraph, given: GpuCache) -> dict[FeatureKey, int]:
    if not isinstance(given, Mapping) or not given.keys() <= {"node", "edge"}:
        raise DGLError(f"DataLoader: gpu_cache looks like {{'node': {{'x': rows}}}}, not {given}.")
    sizes = {}
    for kind, features in given.items():
        schema = outline_of(g).schema
        types: Sequence[Any] = schema.ntypes if kind == "node" else schema.canonical_etypes
        type_id = schema.ntype_id if kind == "node" else schema.etype_id
        for key, rows in features.items():
            name, owners = (
                (key, types) if isinstance(key, str) else (key[0], [types[type_id(key[1])]])
            )
            for owner in owners:
                sizes[owner, name] = as_count(rows, "a size in gpu_cache", "DataLoader")
    return sizes
