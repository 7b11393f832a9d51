"""Samples several small minibatches in a row, which the loop cannot tell from one at a time.

A training step drives the sampler's code and much of the graph out of the processor's caches. For
a small minibatch, fetching those again takes about a third of the time.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.torch_private import is_plain, version_of
from edgewise.dataloading.edge_prediction import EdgePredictionSampler
from edgewise.dataloading.negative_sampler import GlobalUniform, PerSourceUniform
from edgewise.dataloading.neighbor_sampler import MultiLayerFullNeighborSampler, NeighborSampler
from edgewise.features.lazy import Deferred, columns_of
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.pipeline.items import Ticket
from edgewise.pipeline.requests import has_requests
from edgewise.structure.topology import topology_of

_MOST_BATCHES = 16
_MOST_NODES_AND_EDGES = 1 << 21  # which take about 30 MiB

# What these give follows from their attributes, the graph's structure and the ticket alone.
_KNOWN = (
    NeighborSampler,
    MultiLayerFullNeighborSampler,
    EdgePredictionSampler,
    PerSourceUniform,
    GlobalUniform,
)
_CONSTANTS = frozenset({type(None), bool, int, float, str, torch.device})


class _UnknownError(Exception):
    """A sampler holds something whose changes cannot be seen."""


class _Inputs:
    """All that a minibatch depends on besides its ticket, as it was when this was made."""

    def __init__(self, graph: DGLGraph, sampler: object) -> None:
        self._graph = graph
        self._owners: list[object] = []  # whose classes and attributes count
        self._contents: list[Collection[object]] = []  # lists, and live views of dicts
        self._tensors: list[Tensor] = []  # whose values count
        # A minibatch reads its rows of a feature only when they are used.
        for frame in (*node_frames_of(graph), *edge_frames_of(graph)):
            columns = columns_of(frame)
            self._contents += columns.keys(), columns.values()
            for owner in (frame, *[each for each in columns.values() if type(each) is Deferred]):
                self._owners.append(owner)
                self._contents.append(vars(owner).values())
        self._add(sampler)
        self._held = self._objects()  # so that no other object gets one of their ids
        self._state = self._state_with(self._held)

    def are_unchanged(self) -> bool:
        return self._state_with(self._objects()) == self._state

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind is Tensor and not value.is_inference():
            self._tensors.append(value)
        elif kind in (list, tuple, dict):
            parts = value.values() if kind is dict else value
            self._contents += value, parts
            for each in parts:
                self._add(each)
        # Weights can be written to through numpy, unseen.
        elif kind in _KNOWN and getattr(value, "prob", None) is None:
            self._owners.append(value)
            self._add(vars(value))
        elif kind not in _CONSTANTS:
            raise _UnknownError

    def _objects(self) -> list[object]:
        graph, owners = self._graph, self._owners
        parts = topology_of(graph), *node_frames_of(graph), *edge_frames_of(graph)
        return [*parts, *map(type, owners), *map(vars, owners), *itertools.chain(*self._contents)]

    def _state_with(self, objects: list[object]) -> list[object]:
        modes = is_plain(), torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        sizes, versions = map(len, self._contents), map(version_of, self._tensors)
        return [*modes, *sizes, *versions, *map(id, objects)]


def _inputs_now(graph: DGLGraph, sampler: object) -> _Inputs | None:
    try:
        return _Inputs(graph, sampler) if is_plain() else None
    except _UnknownError:
        return None


def may_sample_ahead(graph: object, sampler: object) -> bool:
    """Whether the `graph` is a plain one, and the `sampler` runs only our own code."""
    if type(graph) is not DGLGraph or _inputs_now(graph, sampler) is None:
        return False
    classes = {base for kind in _KNOWN for base in kind.__mro__[:-1]}
    methods = [each for kind in classes for each in vars(kind).values() if callable(each)]
    # A wrapper may have copied `__module__`.
    homes = [getattr(method, "__globals__", {}).get("__name__", "") for method in methods]
    return all(home.startswith("edgewise.") for home in homes)


def sampled_ahead(
    graph: DGLGraph,
    sampler: object,
    tickets: Iterator[Ticket],
    sample: Callable[[Ticket], Any],
    deliver: Callable[[Any], Any],
) -> Iterator[Any]:
    """`deliver(sample(ticket))` for each ticket, where `sample` runs the `sampler` on the `graph`.

    Once the program has changed either of them, it samples again and stops working ahead.
    """
    for ticket in tickets:
        yield deliver(sample(ticket))  # Many programs take only the first.
        break
    waiting: collections.deque[Ticket] = collections.deque()
    while (inputs := _inputs_now(graph, sampler)) is not None:
        batches = _next_batches(tickets, sample, waiting)
        is_last = not waiting
        is_ready = bool(batches) and _is_ready(batches[0])  # They are all alike.
        while batches and inputs.are_unchanged():
            waiting.popleft()
            yield batches.popleft() if is_ready else deliver(batches.popleft())
        if waiting or is_last:
            batches.clear()
            break
    yield from map(deliver, map(sample, itertools.chain(waiting, tickets)))


def _next_batches(
    tickets: Iterator[Ticket], sample: Callable[[Ticket], Any], taken: collections.deque[Ticket]
) -> collections.deque[Any]:
    """Adds some of the `tickets` to those `taken`, and gives their batches as far as any fails."""
    batches: collections.deque[Any] = collections.deque()
    total = 0
    for ticket in tickets:
        taken.append(ticket)
        try:
            batches.append(sample(ticket))
        except Exception:  # It is raised again when the loop gets this far.
            break
        size = _size_of(batches[-1])
        total += size
        if len(batches) == _MOST_BATCHES or total + size > _MOST_NODES_AND_EDGES:
            break
    return batches


def _graphs_of(batch: tuple[Any, ...]) -> list[DGLGraph]:
    """Its graphs of pairs, if any, and its blocks."""
    return [g for g in (*batch[:-1], *batch[-1]) if isinstance(g, DGLGraph)]


def _is_ready(batch: tuple[Any, ...]) -> bool:
    """Whether there is nothing to fetch for it, or to bring to the CPU."""
    return all(g.device.type == "cpu" and not has_requests(g) for g in _graphs_of(batch))


def _size_of(batch: tuple[Any, ...]) -> int:
    """The number of its nodes and edges."""
    topologies = map(topology_of, _graphs_of(batch))
    return sum(sum(each.node_counts) + sum(each.edge_counts) for each in topologies)
