"""Minibatches of one large graph."""

from __future__ import annotations

import contextlib
import inspect
import sys
import weakref
from collections.abc import Collection, Iterator, Sequence, Sized
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.utils import data

from edgewise import random
from edgewise._kernels.devices import Device, on_host, require_device
from edgewise._keys import derived, of_this_rank
from edgewise.data.dgl_dataset import DGLDataset
from edgewise.dataloading import affinity, workers
from edgewise.dataloading.ahead import may_sample_ahead, sampled_ahead
from edgewise.dataloading.delivery import Delivery, GpuCache
from edgewise.dataloading.id_batches import IdBatches, arguments_of
from edgewise.dataloading.parent_features import ParentFeatures
from edgewise.dataloading.sampler import (
    GraphSampler,
    prepare,
)
from edgewise.dataloading.schedule import Schedule, require_process_group
from edgewise.dataloading.transport import Parcel
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline.items import Indices, Ticket, as_indices, serving
from edgewise.pipeline.nested import device_of, to_device
from edgewise.storages import wrap_storage

_BATCHING = ("dataset", "batch_size", "shuffle", "sampler", "batch_sampler", "drop_last")
_TORCH_OPTIONS = [
    name
    for name in list(inspect.signature(data.DataLoader.__init__).parameters)[1:]
    if name not in (*_BATCHING, "collate_fn", "generator")
]


class DataLoader(data.DataLoader[Any]):
    """Yields `graph_sampler.sample(graph, batch)` for each batch of indices.

    An epoch takes one random key, so its minibatches are the same for any number of workers.

    Args:
        graph: The graph, or a graph storage: any object with the methods that the sampler calls.
        indices: A tensor of ids, a dict of them by type, or an iterable of ready batches.
        graph_sampler: Anything with a method `sample(g, indices)`.
        device: Where the minibatches go. By default, where the graph or else the indices are.
        use_ddp: Give each process of torch.distributed an equal share of the ids. Default: False.
        ddp_seed: With `shuffle`, decides which process gets which ids. All must give the same.
            Default: 0.
        batch_size: How many ids make a batch. Default: 1.
        drop_last: Leave out a last batch that is not full. Default: False.
        shuffle: Take the ids in a new order in each epoch. Default: False.
        use_prefetch_thread: Make the next minibatch in a thread. By default, if it is copied from
            the CPU to a GPU.
        use_alternate_streams: Make that copy on its own stream, as by default.
        pin_prefetcher: Stage that copy in pinned memory, as by default.
        use_uva: Pin the graph, and sample it from the GPU. Default: False.
        gpu_cache: How many recently prefetched rows to keep on the device, as in `{"node": {"feat":
            rows}}`. By default, none.
        kwargs: Those of torch's DataLoader, such as `num_workers`.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> g.ndata["feat"] = torch.ones(4, 8)
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> loader = dgl.dataloading.DataLoader(g, torch.arange(4), sampler, batch_size=2)
    >>> for input_nodes, output_nodes, blocks in loader:
    ...     print(output_nodes, blocks[0].srcdata["feat"].shape)
    tensor([0, 1]) torch.Size([3, 8])
    tensor([2, 3]) torch.Size([3, 8])
    """

    dataset: IdBatches
    _runner: data.DataLoader[Any] | None = None  # that of persistent workers
    _is_numbered = False  # whether `set_epoch` has been called
    _first_key = 0  # that of epoch 0, if it came before that call

    def __init__(
        self,
        graph: DGLGraph,
        indices: Indices,
        graph_sampler: GraphSampler,
        device: Device | None = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: GpuCache | None = None,
        **kwargs: Any,
    ) -> None:
        if (arguments := arguments_of(kwargs)) is not None:
            options = {
                name: kwargs[name] for name in (*_TORCH_OPTIONS, "generator") if name in kwargs
            }
            DataLoader.__init__(self, **arguments, **options)
            self.dataset.attached.update(kwargs["dataset"].attached)
            return
        _check_arguments(graph, graph_sampler, kwargs)
        if use_ddp:
            require_process_group("DataLoader")
        self.graph = graph
        self.graph_sampler = graph_sampler
        self.indices = as_indices(indices)
        self.use_ddp = use_ddp
        self.ddp_seed = ddp_seed
        self.shuffle = shuffle
        self.use_uva = use_uva
        arguments = {
            "graph": graph, "indices": indices, "graph_sampler": graph_sampler, "device": device,
            "use_ddp": use_ddp, "ddp_seed": ddp_seed, "batch_size": batch_size,
            "drop_last": drop_last, "shuffle": shuffle, "use_prefetch_thread": use_prefetch_thread,
            "use_alternate_streams": use_alternate_streams, "pin_prefetcher": pin_prefetcher,
            "use_uva": use_uva, "gpu_cache": gpu_cache,
        }  # fmt: skip
        home = torch.device(graph.device if hasattr(graph, "device") else device_of(self.indices))
        self.device = _choose_device(home, self.indices, device, use_uva, kwargs)

        self._schedule: Any = self.indices
        if isinstance(self.indices, (Tensor, dict)):
            self.indices = to_device(self.indices, self.device if use_uva else home)
            self._schedule = Schedule(self.indices, batch_size, drop_last, use_ddp)
        elif shuffle and not hasattr(indices, "shuffle"):
            raise DGLError("DataLoader: to be shuffled, ready batches need a shuffle() method.")

        uploads = self.device.type == "cuda" and home.type == "cpu" and not use_uva
        self.use_prefetch_thread = uploads if use_prefetch_thread is None else use_prefetch_thread
        self.use_alternate_streams = uploads and use_alternate_streams is not False
        self.pin_prefetcher = uploads and pin_prefetcher is not False
        self._delivery = Delivery(
            graph, self.device, self.pin_prefetcher, self.use_alternate_streams, gpu_cache
        )

        self._epoch = 0
        self._lasting: weakref.ref[Any] | None = None  # the last epoch of persistent workers
        self._seeding: torch.Generator | None = kwargs.get("generator")
        self._tickets = _Tickets(self._schedule)
        super().__init__(
            IdBatches(self._schedule, arguments),
            batch_size=None,
            collate_fn=partial(graph_sampler.sample, graph),
            **kwargs,
        )
        vars(self)["drop_last"] = drop_last
        if use_uva and isinstance(graph, DGLGraph):
            prepare(graph_sampler, graph)
            graph.pin_memory_()

    def __len__(self) -> int:
        if not isinstance(self._schedule, Sized):
            raise TypeError("The indices of this DataLoader have no length.")
        return len(self._schedule)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        if self._lasting is not None and (running := self._lasting()) is not None:
            running.close()  # the workers serve one epoch at a time
        attached = getattr(self.dataset, "attached", {})  # Release 0.1 stored another data set.
        if self._samples_ahead():
            self._plan_epoch()
            graph, sampler = self.graph, self.graph_sampler
            sample = _Minibatches(graph, sampler).__getitem__
            tickets = cast(Iterator[Ticket], iter(self._tickets))
            return sampled_ahead(graph, sampler, tickets, sample, self._delivery.of_one(attached))
        # Each set of workers has its own, so that several epochs can run at once.
        runner = self._runner or self._new_runner()
        runner.generator.manual_seed(self._plan_epoch())
        with on_host():  # Torch draws the workers' seed on the default device.
            sampled = workers.start(runner)
        batches = self._delivery.run(sampled, self.use_prefetch_thread, attached)
        if self.persistent_workers:
            self._runner, self._lasting = runner, weakref.ref(batches)
        elif self.num_workers > 0:
            return workers.ending(sampled, batches)
        return batches

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> bool:
            """Accelerate asks this, and otherwise makes a loader that cannot divide graphs."""
            if name != "_is_accelerate_prepared":
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            self._follow_accelerate()
            return True

    def attach_data(self, name: str, data: object) -> None:
        """Have each `LazyFeature(name, ids)` in a minibatch replaced by those rows of some data.

        Args:
            name: What the sampler calls it.
            data: A tensor, an array, or a feature storage as in `dgl.storages`.
        """
        self.dataset.attached[name] = wrap_storage(data)

    def set_epoch(self, epoch: int) -> None:
        """With `use_ddp`, make the shuffles follow from `ddp_seed` and the epoch's number.

        The ids are then also dealt to the processes anew in each epoch, so all must call it.

        Args:
            epoch: The number of the next epoch. It counts up by itself.
        """
        self._epoch, self._is_numbered = epoch, True

    @contextlib.contextmanager
    def enable_cpu_affinity(
        self,
        loader_cores: Sequence[int] | None = None,
        compute_cores: Sequence[int] | None = None,
        verbose: bool = True,
    ) -> Iterator[None]:
        """A context in which the workers and this process have separate cores.

        It does nothing unless `device` is the CPU.

        Args:
            loader_cores: A core for each worker. By default, the first ones.
            compute_cores: The cores of this process. By default, the rest.
            verbose: Whether to print the division. Default: True.

        Yields:
            Nothing. Use it in a `with` statement.
        """
        if self.device.type != "cpu":
            yield
            return
        with affinity.divided(self, loader_cores, compute_cores, verbose):
            yield

    def _follow_accelerate(self) -> None:
        """Do what Accelerate's `prepare` promises: a share for each process, on its device."""
        state = sys.modules["accelerate"].PartialState()
        arguments = self.dataset.arguments
        wanted: dict[str, Any] = {
            "use_ddp": self.use_ddp or state.num_processes > 1,
            "device": state.device if arguments["device"] is None else self.device,
        }
        if wanted["use_ddp"] != self.use_ddp and not isinstance(self._schedule, Schedule):
            raise DGLError(
                "DataLoader: ready batches cannot be divided among Accelerate's processes. "
                "Give each its own, and pass use_ddp=True."
            )
        options = {name: getattr(self, name) for name in (*_TORCH_OPTIONS, "generator")}
        twin = DataLoader(**(arguments | wanted), **options)
        twin.dataset.attached.update(self.dataset.attached)
        vars(self).update(vars(twin), _runner=None)

    def _samples_ahead(self) -> bool:
        """Only where one thread samples and trains in turn. A GPU would idle meanwhile."""
        return (
            not (self.num_workers or self.use_prefetch_thread or self.pin_memory)
            and isinstance(self._schedule, Schedule)
            and self.device.type == "cpu"
            and may_sample_ahead(self.graph, self.graph_sampler)
            and self.graph.device.type == "cpu"
        )

    def _new_runner(self) -> data.DataLoader[Any]:
        """The loader of torch's that turns tickets into minibatches, in its workers if any."""
        minibatches = _Minibatches(self.graph, self.graph_sampler)
        if self.num_workers > 0:
            prepare(self.graph_sampler, self.graph)
            minibatches.features = ParentFeatures(self.graph)
        return data.DataLoader(
            minibatches,
            batch_size=None,
            sampler=self._tickets,
            collate_fn=_unchanged,
            generator=torch.Generator(),  # seeds the workers, and leaves torch's own alone
            **{name: getattr(self, name) for name in _TORCH_OPTIONS if hasattr(self, name)},
        )

    def _plan_epoch(self) -> int:
        """Draw the epoch's keys here, so that no other thread touches torch's generator.

        Returns the seed of the workers.
        """
        if self._seeding is None:
            key = random.next_key(follows_torch=True)
        else:
            key = int(
                torch.randint(2**62, (), generator=self._seeding, device=self._seeding.device)
            )
        share_key, order_key = self._ddp_keys(key) if self.use_ddp else (0, derived(key, -1))
        sample_key = of_this_rank(key)
        if self.shuffle and not isinstance(self._schedule, Schedule):
            self._schedule.shuffle()
        first = self._epoch * (len(self._schedule) if isinstance(self._schedule, Sized) else 2**32)
        self._tickets.plan = _Plan(
            share_key, order_key if self.shuffle else None, sample_key, first, self.num_workers > 0
        )
        self._epoch += 1
        return derived(sample_key, -2)

    def _ddp_keys(self, key: int) -> tuple[int, int]:
        """The key on which all processes agree without a word, and this one's key to its order."""
        if self._is_numbered:
            key = self._first_key  # so that going back to epoch 0 repeats it
        elif self._epoch == 0:
            self._first_key = key
        share_key = derived(int(self.ddp_seed), int(self._epoch) if self._is_numbered else 0)
        return share_key, of_this_rank(derived(share_key, key))


class _Plan(NamedTuple):
    """What decides the tickets of one epoch."""

    share_key: int
    order_key: int | None
    sample_key: int
    first_step: int
    is_posted: bool  # to workers


class _Tickets(data.Sampler[Any]):
    """Torch's "sampler", which runs in the main process and says what each minibatch is."""

    plan: _Plan

    def __init__(self, schedule: Schedule | Collection[object]) -> None:
        self._schedule = schedule

    def __len__(self) -> int:
        return len(self._schedule)

    def __iter__(self) -> Iterator[Ticket | Parcel]:
        return self._issue(self.plan)

    def _issue(self, plan: _Plan) -> Iterator[Ticket | Parcel]:
        batches = self._schedule
        for number, indices in enumerate(
            batches.batches(plan.share_key, plan.order_key)
            if isinstance(batches, Schedule)
            else batches
        ):
            ticket = Ticket(indices, plan.sample_key, number, plan.first_step + number)
            yield Parcel(ticket) if plan.is_posted else ticket


class _Minibatches(data.Dataset[Any]):
    """Torch's "data set", which each worker has, and which makes the minibatch for a ticket."""

    def __init__(self, graph: DGLGraph, sampler: GraphSampler) -> None:
        self.graph = graph
        self.sampler = sampler
        self.features: ParentFeatures | None = None  # set for workers

    def __getitem__(self, ticket: Ticket) -> object:
        try:
            with serving(ticket):
                batch = self.sampler.sample(self.graph, ticket.indices)
        except StopIteration as error:  # it would pass for the end of the epoch
            raise DGLError("DataLoader: the sampler raised StopIteration.") from error
        return batch if self.features is None else Parcel(batch, self.features.references())


def _check_arguments(graph: object, sampler: object, options: dict[str, Any]) -> None:
    if isinstance(graph, (Sequence, data.Dataset, DGLDataset)):
        raise DGLError(
            f"DataLoader samples one DGLGraph or graph storage, not a {type(graph).__name__}. "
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
    home: torch.device,
    indices: object,
    device: Device | None,
    use_uva: bool,
    options: dict[str, Any],
) -> torch.device:
    """Where minibatches go, for a graph that is on `home`."""
    if device is None:
        device = device_of(indices) if home.type == "cpu" else home
        device = "cuda" if use_uva and device.type == "cpu" else device
    if options.get("num_workers") and (use_uva or home.type != "cpu"):
        raise DGLError("DataLoader: workers cannot sample on a GPU. Pass num_workers=0.")
    chosen = require_device(device, "DataLoader")
    if use_uva and (chosen.type != "cuda" or home.type != "cpu"):
        raise DGLError(
            "DataLoader: use_uva needs the graph on the CPU and a GPU as device, "
            f"but the graph is on {home} and the device is {chosen}."
        )
    return chosen


def _unchanged(batch: object) -> object:
    return batch
