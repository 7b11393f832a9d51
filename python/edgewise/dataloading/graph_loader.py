"""Minibatches of whole graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, cast

from torch.utils import data

from edgewise import random
from edgewise.dataloading import workers
from edgewise.dataloading.schedule import require_process_group
from edgewise.errors import DGLError
from edgewise.graph.batching import batch
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline.items import ordered


class Samples(Protocol):
    """A list, a DGLDataset or anything else with numbered samples."""

    def __getitem__(self, index: int, /) -> object: ...


class GraphCollator:
    """Joins samples as torch does, and graphs with `batch`.

    >>> samples = [(dgl.graph(([0], [1])), 0), (dgl.graph(([0], [2])), 1)]
    >>> graphs, labels = dgl.dataloading.GraphCollator().collate(samples)
    >>> graphs.batch_size, labels
    (2, tensor([0, 1]))
    """

    def collate(self, items: Sequence[Any]) -> Any:
        """Join some samples.

        Args:
            items: The samples.

        Returns:
            One batch, with the same nesting of tuples, lists and dicts as each sample.
        """
        first = items[0]
        if isinstance(first, DGLGraph):
            return batch(items)
        if isinstance(first, Mapping):
            return {key: self.collate([item[key] for item in items]) for key in first}
        if not isinstance(first, Sequence) or isinstance(first, (str, bytes)):
            return data.default_collate(items)  # type: ignore[arg-type]
        if len(lengths := {len(item) for item in items}) > 1:
            raise DGLError(f"collate: the samples must have one length, not {sorted(lengths)}.")
        fields = [self.collate(field) for field in zip(*items, strict=True)]
        return first._make(fields) if hasattr(first, "_make") else fields


class _Share(data.DistributedSampler[Any]):
    """One process's samples. Torch's class repeats one order until `set_epoch` is called."""

    _is_numbered = False

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._is_numbered = True

    def __iter__(self) -> Iterator[int]:
        own = list(super().__iter__())
        if self.shuffle and not self._is_numbered:
            key = random.next_key(per_rank=True, follows_torch=True)
            own = [own[place] for place in ordered(len(own), key).tolist()]
        return iter(own)


class GraphDataLoader(data.DataLoader[Any]):
    """A torch DataLoader that batches graphs.

    Args:
        dataset: Graphs, or tuples or dicts that hold them.
        collate_fn: Joins the samples of a batch. By default, as `GraphCollator` does.
        use_ddp: Give each process of torch.distributed an equal share of the samples. Default:
            False.
        ddp_seed: With `shuffle`, decides which process gets which. All must give the same. Default:
            0.
        kwargs: Those of torch's DataLoader, such as `batch_size` and `shuffle`.

    >>> dataset = dgl.data.MiniGCDataset(16, 8, 12)
    >>> for graphs, labels in dgl.dataloading.GraphDataLoader(dataset, batch_size=8, shuffle=True):
    ...     print(graphs.batch_size, labels.shape)
    8 torch.Size([8])
    8 torch.Size([8])
    """

    def __init__(
        self,
        dataset: data.Dataset[Any] | Samples,
        collate_fn: Callable[[Any], Any] | None = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        self.use_ddp = use_ddp
        dataset = cast(data.Dataset[Any], dataset)  # torch only indexes it
        # Lightning makes a loader again to predict, around the share that it has already.
        share = getattr(kwargs.get("batch_sampler"), "sampler", kwargs.get("sampler"))
        if use_ddp and isinstance(share, _Share):
            self.dist_sampler: data.DistributedSampler[Any] = share
        elif use_ddp:
            require_process_group("GraphDataLoader")
            if kwargs.get("sampler") is not None or isinstance(dataset, data.IterableDataset):
                raise DGLError(
                    "GraphDataLoader: use_ddp chooses the samples by index, "
                    "so it takes neither a sampler nor an IterableDataset."
                )
            self.dist_sampler = _Share(
                dataset,
                shuffle=bool(kwargs.pop("shuffle", False)),
                seed=ddp_seed,
                drop_last=kwargs.get("drop_last", False),
            )
            kwargs["sampler"] = self.dist_sampler
        if collate_fn is None:
            unbatched = kwargs.get("batch_size", 1) is None and not kwargs.get("batch_sampler")
            collate_fn = data.default_convert if unbatched else GraphCollator().collate
        super().__init__(dataset, collate_fn=workers.Sending(collate_fn), **kwargs)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return workers.start(self)

    def set_epoch(self, epoch: int) -> None:
        """Deal the samples to the processes anew, by `ddp_seed` and `epoch`. All must call it.

        Args:
            epoch: The number of the epoch.
        """
        if not self.use_ddp:
            raise DGLError("set_epoch: only a GraphDataLoader with use_ddp=True has epochs.")
        self.dist_sampler.set_epoch(epoch)
