"""The stage that reads the features which a minibatch asks for ahead of their use."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TypeGuard, TypeVar

from torch import Tensor

from edgewise.features.frame import Frame
from edgewise.features.lazy import Column, Deferred, LazyFrame, value_of
from edgewise.features.store import CachedStore, TensorStore
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import cloned, edge_frames_of, node_frames_of, with_parts
from edgewise.pipeline.copy import Copier
from edgewise.pipeline.nested import map_nested
from edgewise.pipeline.requests import REQUESTS, Columns, has_requests, linked_columns
from edgewise.pipeline.source import source_of
from edgewise.structure.schema import Etype
from edgewise.structure.topology import topology_of

_Batch = TypeVar("_Batch")

FeatureKey = tuple[Etype, str]
"""(node or edge type, name of a feature)."""


class Fetcher:
    """Gives minibatches on the device, with the features to prefetch read and the others lazy.

    Args:
        graph: What was sampled, of any kind that has a source.
        copier: Copies to the device.
        cache_sizes: How many rows of some features to keep there.
    """

    def __init__(
        self, graph: object, copier: Copier, cache_sizes: Mapping[FeatureKey, int] | None = None
    ) -> None:
        self._graph = graph
        self._copier = copier
        self._cache_sizes = cache_sizes or {}
        self._caches: dict[FeatureKey, tuple[Tensor, CachedStore]] = {}

    def __call__(self, batch: _Batch) -> _Batch:
        """The `batch`, with the tensors and graphs in it delivered."""
        done: dict[int, DGLGraph] = {}  # one graph may stand for several layers

        def convert(item: object) -> object:
            if isinstance(item, DGLGraph):
                if id(item) not in done:
                    done[id(item)] = self._deliver_graph(item)
                return done[id(item)]
            return self._copier.move(item) if isinstance(item, Tensor) else item

        return map_nested(convert, batch)

    def _deliver_graph(self, sub: DGLGraph) -> DGLGraph:
        if sub.device == self._copier.device and not has_requests(sub):
            return with_parts(sub, None, cloned(node_frames_of(sub)), cloned(edge_frames_of(sub)))
        source, topology = source_of(self._graph), topology_of(sub)
        node_frames, edge_frames = (
            list(map(self._deliver_frame, frames, linked_columns(sub, source, of_edges), types))
            for of_edges, frames, types in (
                (False, node_frames_of(sub), topology.schema.ntypes),
                (True, edge_frames_of(sub), topology.schema.canonical_etypes),
            )
        )
        moved = None if sub.device == self._copier.device else topology.mapped(self._copier.move)
        twin = with_parts(sub, moved, node_frames, edge_frames)
        vars(twin).pop(REQUESTS, None)
        return twin

    def _deliver_frame(self, frame: Frame, columns: Columns, owner: Etype) -> Frame:
        device, entries = self._copier.device, columns.entries
        if frame.device == device and not columns.wanted:
            return LazyFrame(frame, frame.num_rows, device, entries)
        for name, column in entries.items():
            if not _is_pending(column):
                entries[name] = self._copier.move(value_of(column))
            # A learnt feature must be read after the step that is still running.
            elif name in columns.wanted and not _is_learnt(column):
                entries[name] = self._prefetch(column, (owner, name))
            elif frame.device != device:
                entries[name] = Deferred(column, None, partial(Tensor.to, device=device))
        return LazyFrame(frame, frame.num_rows, device, entries)

    def _prefetch(self, column: Deferred, key: FeatureKey) -> Tensor:
        if column.ids is None or _is_pending(column.source):  # no tensor to gather from yet
            return self._copier.move(column.get())
        rows, ids = value_of(column.source), value_of(column.ids)
        store = TensorStore(rows, self._copier.pin)
        if key not in self._cache_sizes:
            return self._copier.move(store.read(ids))
        if key not in self._caches or self._caches[key][0] is not rows:
            self._caches[key] = (
                rows,
                CachedStore(store, self._cache_sizes[key], self._copier.device),
            )
        return self._caches[key][1].read(ids)


def _is_pending(column: Column) -> TypeGuard[Deferred]:
    return isinstance(column, Deferred) and column.is_pending


def _is_learnt(column: Column) -> bool:
    return _is_learnt(column.source) if isinstance(column, Deferred) else column.requires_grad
