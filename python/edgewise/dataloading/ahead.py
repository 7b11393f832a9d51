"""Samples several small minibatches in a row, which the loop cannot tell from one at a time.

A training step drives the sampler's code and much of the graph out of the processor's caches. For
a small minibatch, fetching those again takes about a third of the time.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.torch_private import is_plain, version_of
from edgewise.dataloading.edge_prediction import EdgePredictionSampler
from edgewise.dataloading.negative_sampler import GlobalUniform, PerSourceUniform
from edgewise.dataloading.neighbor_sampler import MultiLayerFullNeighborSampler, NeighborSampler
from edgewise.features.lazy import entries_of
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.pipeline.items import Ticket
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
    """All that a minibatch depends on besides its ticket, as it is now."""

    def __init__(self, graph: DGLGraph, sampler: object) -> None:
        self.objects: list[object] = [topology_of(graph)]  # are compared by identity
        self.values: list[object] = [torch.is_grad_enabled(), torch.is_inference_mode_enabled()]
        # A minibatch reads its rows of a feature only when they are used.
        for frame in (*node_frames_of(graph), *edge_frames_of(graph)):
            self.objects += frame, frame.initializers
            for name, column in entries_of(frame):
                self.objects.append(column)
                self.values += name, getattr(column, "is_pending", False)
        self._add(sampler)

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind in _CONSTANTS:
            self.values.append(value)
        elif kind is Tensor and not value.is_inference():
            self.objects.append(value)
            self.values.append(version_of(value))
        elif kind in (list, tuple):
            self.values.append(len(value))
            for each in value:
                self._add(each)
        # Weights can be written to through numpy, unseen.
        elif kind is dict or (kind in _KNOWN and getattr(value, "prob", None) is None):
            items = value if kind is dict else vars(value)
            self.values += kind, *items
            self._add(list(items.values()))
        else:
            raise _UnknownError

    def equal(self, other: _Inputs | None) -> bool:
        return (
            other is not None
            and self.values == other.values
            and list(map(id, self.objects)) == list(map(id, other.objects))
        )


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
    graph: DGLGraph, sampler: object, tickets: Iterator[Ticket], sample: Callable[[Ticket], Any]
) -> Iterator[Any]:
    """`map(sample, tickets)`, where `sample` runs the `sampler` on the `graph`.

    Once the program has changed either of them, it samples again and stops working ahead.
    """
    for ticket in tickets:
        yield sample(ticket)  # Many programs take only the first.
        break
    waiting: collections.deque[Ticket] = collections.deque()
    while (inputs := _inputs_now(graph, sampler)) is not None:
        batches = _next_batches(tickets, sample, waiting)
        is_last = not waiting
        while batches and inputs.equal(_inputs_now(graph, sampler)):
            waiting.popleft()
            yield batches.popleft()
        if waiting or is_last:
            batches.clear()
            break
    yield from map(sample, waiting)
    yield from map(sample, tickets)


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


def _size_of(batch: tuple[Any, ...]) -> int:
    """The nodes and edges of its blocks and its graphs of pairs."""
    topologies = [topology_of(g) for g in (*batch[:-1], *batch[-1]) if isinstance(g, DGLGraph)]
    return sum(sum(each.node_counts) + sum(each.edge_counts) for each in topologies)
