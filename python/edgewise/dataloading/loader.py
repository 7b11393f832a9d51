"""Minibatches of one large graph."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any

import torch
from torch import Tensor
from torch.utils import data

from edgewise import random
from edgewise._kernels.devices import require_device
from edgewise.dataloading import affinity, workers
from edgewise.dataloading.delivery import Delivery
from edgewise.dataloading.nested import device_of, to_device
from edgewise.dataloading.parent_features import ParentFeatures
from edgewise.dataloading.sampler import prepare
from edgewise.dataloading.schedule import (
    Schedule,
    Ticket,
    as_indices,
    require_process_group,
    serving,
)
from edgewise.dataloading.transport import Parcel
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph


class DataLoader(data.DataLoader[Any]):
    """Yields `graph_sampler.sample(graph, batch)` on `device`, for each batch of `indices`.

    `indices` is a tensor, a dict of tensors by type, or an iterable of ready batches. `kwargs` are
    those of torch's DataLoader, such as `num_workers`. After `dgl.seed`, the minibatches are the
    same for any number of workers.

    With `use_ddp`, each process of torch.distributed gets an equal share of the indices, and
    `ddp_seed` decides the shuffles. `use_uva` pins the graph and samples it from the GPU.
    For a graph on the CPU and a GPU as `device`, the next minibatch is made in a thread
    (`use_prefetch_thread`), staged in pinned memory (`pin_prefetcher`) and copied on its own
    stream (`use_alternate_streams`). `gpu_cache={"node": {"feat": rows}}` keeps recently
    prefetched rows on the device.

    >>> loader = DataLoader(g, train_ids, NeighborSampler([10, 5]), batch_size=512, shuffle=True)
    >>> for input_nodes, output_nodes, blocks in loader:
    ...     logits = model(blocks, blocks[0].srcdata["feat"])
    """

    def __init__(
        self,
        graph: DGLGraph,
        indices: Any,
        graph_sampler: Any,
        device: Any = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: Any = None,
        **kwargs: Any,
    ) -> None:
        _check_arguments(graph, graph_sampler, kwargs)
        if use_ddp:
            require_process_group("DataLoader")
        self.graph = graph
        self.graph_sampler = graph_sampler
        self.indices = as_indices(indices)
        self.device = _choose_device(graph, self.indices, device, use_uva, kwargs)
        self.use_ddp = use_ddp
        self.ddp_seed = ddp_seed
        self.shuffle = shuffle
        self.use_uva = use_uva

        self._schedule: Any = self.indices
        if isinstance(self.indices, (Tensor, dict)):
            self.indices = to_device(self.indices, self.device if use_uva else graph.device)
            self._schedule = Schedule(self.indices, batch_size, drop_last, use_ddp)
        elif shuffle and not hasattr(indices, "shuffle"):
            raise DGLError("DataLoader: to be shuffled, ready batches need a shuffle() method.")

        uploads = self.device.type == "cuda" and graph.device.type == "cpu" and not use_uva
        self.use_prefetch_thread = uploads if use_prefetch_thread is None else use_prefetch_thread
        self.use_alternate_streams = uploads and use_alternate_streams is not False
        self.pin_prefetcher = uploads and pin_prefetcher is not False
        self._delivery = Delivery(
            graph, self.device, self.pin_prefetcher, self.use_alternate_streams, gpu_cache
        )

        self._epoch = 0
        self._lasting: weakref.ref[Any] | None = None  # the last epoch of persistent workers
        self._seeding: torch.Generator | None = kwargs.pop("generator", None)
        self._tickets = _Tickets(self._schedule)
        super().__init__(
            _Minibatches(graph, graph_sampler, self._schedule),
            batch_size=None,
            sampler=self._tickets,
            collate_fn=_unchanged,
            generator=torch.Generator(),  # seeds the workers, and leaves torch's own alone
            **kwargs,
        )
        vars(self)["drop_last"] = drop_last
        if use_uva:
            prepare(graph_sampler, graph)
            graph.pin_memory_()

    def __iter__(self) -> Any:
        if self._lasting is not None:
            if (running := self._lasting()) is not None:
                running.close()  # the workers serve one epoch at a time
        else:
            # Each set of workers has its own, so that several epochs can run at once.
            minibatches = _Minibatches(self.graph, self.graph_sampler, self._schedule)
            if self.num_workers > 0:
                prepare(self.graph_sampler, self.graph)
                minibatches.features = ParentFeatures(self.graph)
            vars(self)["dataset"] = minibatches
        self._plan_epoch()
        sampled = workers.start(self)
        batches = self._delivery.run(sampled, self.use_prefetch_thread)
        if self.persistent_workers:
            self._lasting = weakref.ref(batches)
        elif self.num_workers > 0:
            return workers.ending(sampled, batches)
        return batches

    def set_epoch(self, epoch: int) -> None:
        """Set the number that, with `use_ddp`, picks the next shuffle. It counts up by itself."""
        self._epoch = epoch

    @contextlib.contextmanager
    def enable_cpu_affinity(
        self,
        loader_cores: Sequence[int] | None = None,
        compute_cores: Sequence[int] | None = None,
        verbose: bool = True,
    ) -> Iterator[None]:
        """A context in which each worker has a core, and this process the `compute_cores`.

        By default the workers take the first cores. It does nothing unless `device` is the CPU.
        """
        if self.device.type != "cpu":
            yield
            return
        with affinity.divided(self, loader_cores, compute_cores, verbose):
            yield

    def _plan_epoch(self) -> None:
        if self._seeding is None:
            key = random.next_key()
        else:
            key = int(torch.randint(2**62, (), generator=self._seeding))
        with random.stream(*((self.ddp_seed, self._epoch) if self.use_ddp else (key,))):
            shuffle_key = random.next_key() if self.shuffle else None
        with random.stream(key, -1, torch.distributed.get_rank() if self.use_ddp else 0):
            key = random.next_key()
        if self.shuffle and not isinstance(self._schedule, Schedule):
            self._schedule.shuffle()
        first = self._epoch * (len(self._schedule) if isinstance(self._schedule, Sized) else 2**32)
        self._tickets.plan = (shuffle_key, key, first, self.num_workers > 0)
        self.generator.manual_seed(key)
        self._epoch += 1


class _Tickets(data.Sampler[Any]):
    """Torch's "sampler", which runs in the main process and says what each minibatch is."""

    plan: tuple[int | None, int, int, bool]

    def __init__(self, schedule: Any) -> None:
        self._schedule = schedule

    def __len__(self) -> int:
        return len(self._schedule)

    def __iter__(self) -> Iterator[Any]:
        return self._issue(*self.plan)

    def _issue(self, shuffle_key: int | None, key: int, first: int, posted: bool) -> Iterator[Any]:
        batches: Iterable[Any] = self._schedule
        if isinstance(self._schedule, Schedule):
            batches = self._schedule.batches(shuffle_key)
        for step, indices in enumerate(batches, first):
            ticket = Ticket(indices, key, step)
            yield Parcel(ticket) if posted else ticket


class _Minibatches(data.Dataset[Any]):
    """Torch's "data set", which each worker has, and which makes the minibatch for a ticket."""

    def __init__(self, graph: DGLGraph, sampler: Any, schedule: Any) -> None:
        self.graph = graph
        self.sampler = sampler
        self.features: ParentFeatures | None = None  # set for workers
        self._length = len(schedule) if isinstance(schedule, Sized) else None

    def __len__(self) -> int:
        if self._length is None:
            raise TypeError("The indices of this DataLoader have no length.")
        return self._length

    def __getitem__(self, ticket: Ticket) -> Any:
        try:
            with serving(ticket):
                batch = self.sampler.sample(self.graph, ticket.indices)
        except StopIteration as error:  # it would pass for the end of the epoch
            raise DGLError("DataLoader: the sampler raised StopIteration.") from error
        return batch if self.features is None else Parcel(batch, self.features.references())


def _check_arguments(graph: Any, sampler: Any, options: dict[str, Any]) -> None:
    if not isinstance(graph, DGLGraph):
        raise DGLError(
            f"DataLoader samples one DGLGraph, not a {type(graph).__name__}. "
            "For a data set of graphs, use GraphDataLoader."
        )
    if not callable(getattr(sampler, "sample", None)):
        raise DGLError(
            f"DataLoader: graph_sampler needs a method sample(g, indices), but is {sampler!r:.60}."
        )
    for name in ("collate_fn", "sampler", "batch_sampler"):
        if options.pop(name, None) is not None:
            raise DGLError(f"DataLoader takes no {name}: indices and graph_sampler do that work.")


def _choose_device(
    graph: DGLGraph, indices: Any, device: Any, use_uva: bool, options: dict[str, Any]
) -> torch.device:
    if device is None:
        device = device_of(indices) if graph.device.type == "cpu" else graph.device
        device = "cuda" if use_uva and device.type == "cpu" else device
    if options.get("num_workers") and (use_uva or graph.device.type != "cpu"):
        raise DGLError("DataLoader: workers cannot sample on a GPU. Pass num_workers=0.")
    chosen = require_device(device, "DataLoader")
    if use_uva and (chosen.type != "cuda" or graph.device.type != "cpu"):
        raise DGLError(
            "DataLoader: use_uva needs the graph on the CPU and a GPU as device, "
            f"but the graph is on {graph.device} and the device is {chosen}."
        )
    return chosen


def _unchanged(batch: Any) -> Any:
    return batch
