"""Minibatches of whole graphs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.utils import data

from edgewise.dataloading import workers
from edgewise.dataloading.schedule import require_process_group
from edgewise.errors import DGLError
from edgewise.graph.batching import batch
from edgewise.graph.dglgraph import DGLGraph


class GraphCollator:
    """Joins samples as torch does, and graphs with `batch`."""

    def collate(self, items: Sequence[Any]) -> Any:
        """One batch, with the same nesting of tuples, lists and dicts as each sample."""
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


class GraphDataLoader(data.DataLoader[Any]):
    """A torch DataLoader that batches graphs. `kwargs` are torch's.

    With `use_ddp`, each process of torch.distributed gets its own share of the samples; call
    `set_epoch` to shuffle them anew.

    >>> for graphs, labels in GraphDataLoader(dataset, batch_size=32, shuffle=True):
    ...     loss = criterion(model(graphs, graphs.ndata["feat"]), labels)
    """

    def __init__(
        self,
        dataset: Any,
        collate_fn: Callable[[Any], Any] | None = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        self.use_ddp = use_ddp
        if use_ddp:
            require_process_group("GraphDataLoader")
            if kwargs.get("sampler") is not None or isinstance(dataset, data.IterableDataset):
                raise DGLError(
                    "GraphDataLoader: use_ddp chooses the samples by index, "
                    "so it takes neither a sampler nor an IterableDataset."
                )
            self.dist_sampler: data.DistributedSampler[Any] = data.DistributedSampler(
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

    def __iter__(self) -> Any:
        return workers.start(self)

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle that all processes agree on. Call it before each epoch."""
        if not self.use_ddp:
            raise DGLError("set_epoch: only a GraphDataLoader with use_ddp=True has epochs.")
        self.dist_sampler.set_epoch(epoch)
