"""Runs a pipeline: in worker processes up to its features, and with their reading overlapped."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch.utils import data

from edgewise import random
from edgewise._kernels.devices import on_host
from edgewise._keys import derived
from edgewise.dataloading import workers
from edgewise.dataloading.transport import Parcel
from edgewise.errors import DGLError
from edgewise.graphbolt.fetcher import FeatureFetcher
from edgewise.graphbolt.item_samplers import ItemSampler
from edgewise.graphbolt.stages import CopyTo, MiniBatchTransformer, Pipe, transformed
from edgewise.pipeline.items import Ticket, serving

_Step = tuple[int, MiniBatchTransformer]  # with its place in the pipeline
_END = object()
_WORKER_OPTIONS = ("worker_init_fn", "multiprocessing_context", "prefetch_factor", "timeout")


class DataLoader(data.DataLoader[object]):
    """Gives the minibatches of a pipeline. They are the same for any number of workers.

    Args:
        datapipe: The last stage.
        num_workers: How many processes run the stages before `fetch_feature` or a copy to a GPU.
            Default: 0.
        persistent_workers: Whether they stay for the next epoch. Default: True.
        overlap_feature_fetch: Whether features that are on disk, or are bound for a GPU, are read
            while the last minibatch is in use. Default: True.
        overlap_graph_fetch: A hint for a GPU that samples a pinned graph, as are the next three.
            Default: False.
        num_gpu_cached_edges: How many edges it may keep. Default: 0.
        gpu_cache_threshold: After how many visits it may keep them. Default: 1.
        max_uva_threads: How many of its threads may read pinned memory. Default: 6144.
        options: Those of torch's loader for workers: `worker_init_fn`, `multiprocessing_context`,
            `prefetch_factor` and `timeout`.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> for batch in gb.DataLoader(items.sample_neighbor(graph, [5, 5])):
    ...     print(batch.input_nodes, len(batch.blocks))
    tensor([1, 0, 2]) 2
    """

    def __init__(
        self,
        datapipe: Pipe,
        num_workers: int = 0,
        persistent_workers: bool = True,
        overlap_feature_fetch: bool = True,
        overlap_graph_fetch: bool = False,
        num_gpu_cached_edges: int = 0,
        gpu_cache_threshold: int = 1,
        max_uva_threads: int = 6144,
        **options: Any,
    ) -> None:
        if not isinstance(datapipe, Iterable):
            raise DGLError(f"DataLoader: expected the last stage of a pipeline: {datapipe!r:.60}.")
        lasting = persistent_workers and num_workers > 0
        options = _worker_options(options)
        options.update(num_workers=num_workers, persistent_workers=lasting)
        super().__init__(datapipe, None, **options)
        self.datapipe = datapipe
        self.overlap_feature_fetch = overlap_feature_fetch
        source, steps = _taken_apart(datapipe)
        self._tickets = _Tickets(source)
        remote = list(itertools.takewhile(_suits_workers, steps)) if num_workers else []
        self._steps = steps[len(remote) :]
        self._workers = None
        if remote:
            self._workers = data.DataLoader(
                _Remote(remote),
                None,
                sampler=self._tickets,
                collate_fn=Parcel,
                generator=torch.Generator(),
                **options,
            )

    def __iter__(self) -> Iterator[object]:  # type: ignore[override]
        key = random.next_key(per_rank=True, follows_torch=True)
        if self._workers is None:
            return self._finish(self._tickets.issue(key))
        self._tickets.key = key
        self._workers.generator.manual_seed(derived(key, -2))
        with on_host():  # Torch draws the workers' seed on the default device.
            started = workers.start(self._workers)
        batches = self._finish(started)
        return batches if self.persistent_workers else workers.ending(started, batches)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> bool:
            """Accelerate asks this, and otherwise makes a loader that cannot take a MiniBatch."""
            if name != "_is_accelerate_prepared":
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            self._follow_accelerate()
            return True

    def _follow_accelerate(self) -> None:
        """Keep the promises of Accelerate's `prepare`: a share for each process, on its device."""
        state = sys.modules["accelerate"].PartialState()
        if state.num_processes > 1 and type(_taken_apart(self.datapipe)[0]) is ItemSampler:
            raise DGLError(
                "DataLoader: each of Accelerate's processes would get all items. "
                "Start the pipeline with a DistributedItemSampler."
            )
        if state.device.type != "cpu" and not any(_leaves_host(each) for _, each in self._steps):
            self._steps.append((-1, CopyTo(self.datapipe, state.device)))

    def _finish(self, tickets: Iterator[Ticket]) -> Iterator[object]:
        """The minibatches, after the steps that run in this process."""
        stages = [stage for _, stage in self._steps]
        for place, step in enumerate(self._steps):
            stage = step[1]
            if (
                self.overlap_feature_fetch
                and isinstance(stage, FeatureFetcher)
                and _is_worth_overlapping(stage, stages[:place], stages[place:])
            ):
                tickets = _overlapped(stage, tickets)
            else:
                tickets = _each(step, tickets)
        # Not a loop, whose variable would keep each minibatch alive while the next is made.
        yield from map(lambda ticket: ticket.indices, tickets)  # noqa: C417


class _Tickets(data.Sampler[Parcel]):
    """Numbers what the `source` of a pipeline gives. Each ticket carries its minibatch."""

    def __init__(self, source: Pipe) -> None:
        self.key = 0
        self._source = source
        self._issued = 0

    def __iter__(self) -> Iterator[Parcel]:
        return map(Parcel, self.issue(self.key))

    def issue(self, key: int) -> Iterator[Ticket]:
        with random.stream(key, -1):
            batches = iter(self._source)
        for number in itertools.count():
            with random.stream(key, -1, number):
                batch = next(batches, _END)
            if batch is _END:
                return
            self._issued += 1
            yield Ticket(batch, key, number, self._issued - 1)


class _Remote(data.Dataset[Ticket]):
    """Torch's "data set", which each worker has, and which runs `steps` on a ticket."""

    def __init__(self, steps: list[_Step]) -> None:
        self._steps = steps

    def __getitem__(self, ticket: Ticket) -> Ticket:
        for step in self._steps:
            ticket = _run(step, ticket)
        return ticket


def _worker_options(given: dict[str, Any]) -> dict[str, Any]:
    """Lightning makes a loader again from all its attributes, which must then change nothing."""
    for name, value in given.items():
        is_unchanged = value is None or value is False or value is data.default_convert
        if name not in (*_WORKER_OPTIONS, "dataset") and not is_unchanged:
            raise DGLError(f"DataLoader takes no {name}: the stages of the pipeline do that work.")
    return {name: given[name] for name in _WORKER_OPTIONS if name in given}


def _taken_apart(pipe: Pipe) -> tuple[Pipe, list[_Step]]:
    """The stages at the end of `pipe` that take one minibatch at a time, and what feeds them."""
    stages = []
    while (
        isinstance(pipe, MiniBatchTransformer)
        and type(pipe).__iter__ is MiniBatchTransformer.__iter__
    ):
        stages.append(pipe)
        pipe = pipe.datapipe
    return pipe, list(enumerate(reversed(stages)))


def _run(step: _Step, ticket: Ticket) -> Ticket:
    place, stage = step
    try:
        with serving(ticket._replace(key=derived(ticket.key, place))):
            return ticket._replace(indices=transformed(stage, ticket.indices))
    except StopIteration as error:  # it would pass for the end of the epoch
        raise DGLError("DataLoader: a stage raised StopIteration.") from error


def _each(step: _Step, tickets: Iterator[Ticket]) -> Iterator[Ticket]:
    return map(partial(_run, step), tickets)


def _leaves_host(stage: MiniBatchTransformer) -> bool:
    return isinstance(stage, CopyTo) and stage.device.type != "cpu"


def _suits_workers(step: _Step) -> bool:
    """Features are read in the main process: they may change, and are too large to send."""
    return not (isinstance(step[1], FeatureFetcher) or _leaves_host(step[1]))


def _is_worth_overlapping(
    stage: FeatureFetcher, before: list[MiniBatchTransformer], after: list[MiniBatchTransformer]
) -> bool:
    """Rows in memory for a model on the CPU are not: both would compete for the same cores."""
    if not stage.overlap_fetch or _versions(stage) is None or any(map(_leaves_host, before)):
        return False
    features = stage.known_features() or []
    return any(each.is_on_disk() for each in features) or any(map(_leaves_host, after))


def _versions(stage: FeatureFetcher) -> list[int | None] | None:
    """What tells whether the features of `stage` have changed, if that can be told."""
    features = stage.known_features()
    versions = None if features is None else [each.version() for each in features]
    return None if versions is None or None in versions else versions


def _overlapped(stage: FeatureFetcher, tickets: Iterator[Ticket]) -> Iterator[Ticket]:
    """Each ticket after `stage`, which a thread runs one ticket ahead."""

    def start(ticket: Ticket) -> tuple[Ticket, object, Future[object]]:
        return ticket, _versions(stage), thread.submit(transformed, stage, ticket.indices)

    def finish(ticket: Ticket, versions: object, reading: Future[object]) -> Ticket:
        reading.result()
        if versions is None or versions != _versions(stage):  # the program has updated them since
            transformed(stage, ticket.indices)
        return ticket

    with ThreadPoolExecutor(1, "edgewise-fetch") as thread:
        started = map(start, tickets)
        coming = list(itertools.islice(started, 1))
        while coming:
            coming.extend(itertools.islice(started, 1))
            yield finish(*coming.pop(0))
