"""The first stage of a pipeline, which cuts items into minibatches."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping

import torch.distributed as dist
from torch import Tensor
from torch.utils.data import IterDataPipe, get_worker_info

from edgewise import random
from edgewise._keys import derived
from edgewise.errors import DGLError
from edgewise.graphbolt.batch import OLDER_SEEDS, MiniBatch
from edgewise.graphbolt.items import HeteroItemSet, ItemSet
from edgewise.pipeline import items

Minibatcher = Callable[[object, tuple[str, ...] | None], object]


def minibatcher_default(batch: object, names: tuple[str, ...] | None) -> object:
    """A `MiniBatch` with an attribute for each column. Columns without names stay as they are.

    Args:
        batch: One column or a tuple of them, or a dict of those by type.
        names: The name of each column.

    Returns:
        The minibatch, or `batch` itself if there are no names.

    >>> import dgl.graphbolt as gb
    >>> gb.minibatcher_default(torch.tensor([4, 5]), ("seeds",)).seeds
    tensor([4, 5])
    """
    if names is None:
        return batch
    columns: dict[str, object]
    if len(names) == 1:
        columns = {names[0]: batch}
    elif isinstance(batch, Mapping):
        columns = {
            name: {key: own[i] for key, own in batch.items()} for i, name in enumerate(names)
        }
    else:
        columns = dict(zip(names, batch, strict=True))  # type: ignore[call-overload]
    made = MiniBatch()
    for name in sorted(columns, key=lambda name: name in OLDER_SEEDS[2:]):  # negatives come last
        setattr(made, name, columns[name])
    if made.labels is None and columns.keys() & OLDER_SEEDS[2:]:
        made.label_negatives()
    return made


class ItemSampler(IterDataPipe[object]):
    """Cuts items into minibatches. Further stages are methods of it, and of each other.

    Args:
        item_set: The items.
        batch_size: How many go in a minibatch.
        minibatcher: Makes the minibatch from its items and their names. Default:
            `minibatcher_default`.
        drop_last: Whether to leave out a last minibatch that is not full. Default: False.
        shuffle: Whether each epoch has a new random order. Default: False.
        seed: Fixes those orders. By default they follow `dgl.seed` and `torch.manual_seed`.

    >>> import dgl.graphbolt as gb
    >>> [batch.seeds for batch in gb.ItemSampler(gb.ItemSet(3, names="seeds"), batch_size=2)]
    [tensor([0, 1]), tensor([2])]
    """

    def __init__(
        self,
        item_set: ItemSet | HeteroItemSet,
        batch_size: int,
        minibatcher: Minibatcher | None = minibatcher_default,
        drop_last: bool | None = False,
        shuffle: bool | None = False,
        seed: int | None = None,
    ) -> None:
        if not isinstance(item_set, (ItemSet, HeteroItemSet)):
            raise DGLError(
                f"ItemSampler: expected an ItemSet or a HeteroItemSet, not {item_set!r:.60}."
            )
        self._item_set = item_set
        self._batch_size = items.as_batch_size(batch_size, "ItemSampler")
        self._minibatcher = minibatcher or minibatcher_default
        self._drop_last = bool(drop_last)
        self._shuffle = bool(shuffle)
        self._seed = None if seed is None else operator.index(seed)
        self._epoch = 0

    def __len__(self) -> int:
        return items.count_batches(len(self._item_set), self._batch_size, self._drop_last)

    def __iter__(self) -> Iterator[object]:
        worker = get_worker_info()  # under torch's own loader, workers take turns
        places = self._places(self._shuffle_key())
        for number, own in enumerate(items.cut(places, self._batch_size, self._drop_last)):
            if worker is None or number % worker.num_workers == worker.id:
                yield self._minibatcher(self._item_set[own], self._item_set.names)

    def _places(self, key: int | None) -> Tensor:
        return items.ordered(len(self._item_set), key)

    def _shuffle_key(self) -> int | None:
        self._epoch += 1
        if not self._shuffle:
            return None
        if worker := get_worker_info():  # all must agree, though each has a seed of its own
            return derived(self._seed or 0, worker.seed - worker.id, self._epoch)
        if self._seed is None:
            return random.next_key(per_rank=True, follows_torch=True)
        return derived(self._seed, self._epoch)


class DistributedItemSampler(ItemSampler):
    """An `ItemSampler` that gives each rank of torch.distributed a share of its own.

    The shares stay the same in every epoch, so the ranks need not keep in step.

    Args:
        item_set: The items of all ranks.
        batch_size: How many go in a minibatch.
        minibatcher: Makes the minibatch from its items and their names. Default:
            `minibatcher_default`.
        drop_last: Whether to leave out a last minibatch that is not full. Default: False.
        shuffle: Whether the shares are random, and each epoch has a new random order. Default:
            False.
        drop_uneven_inputs: Whether all ranks get as many minibatches as the one with the fewest.
            Default: False.
        seed: Fixes the shares and the orders. All ranks must give the same. By default the shares
            are those of the seed 0, and the orders follow `dgl.seed`.

    >>> import dgl.graphbolt as gb
    >>> seeds = gb.ItemSet(torch.arange(100), names="seeds")
    >>> items = gb.DistributedItemSampler(seeds, batch_size=10, shuffle=True)  # doctest: +SKIP
    """

    def __init__(
        self,
        item_set: ItemSet | HeteroItemSet,
        batch_size: int,
        minibatcher: Minibatcher | None = minibatcher_default,
        drop_last: bool | None = False,
        shuffle: bool | None = False,
        drop_uneven_inputs: bool | None = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(item_set, batch_size, minibatcher, drop_last, shuffle, seed)
        if not (dist.is_available() and dist.is_initialized()):
            raise DGLError(
                "DistributedItemSampler needs torch.distributed.init_process_group first."
            )
        rank, ranks, size = dist.get_rank(), dist.get_world_size(), self._batch_size
        # Whole minibatches are dealt to the ranks in turn, so at most one in all is not full.
        rounds, left = divmod(len(item_set), ranks * size)
        shares = [rounds * size + min(max(left - i * size, 0), size) for i in range(ranks)]
        self._share = slice(sum(shares[:rank]), sum(shares[: rank + 1]))
        counted = shares[-1] if drop_uneven_inputs else shares[rank]
        self._num_batches = items.count_batches(counted, size, self._drop_last)

    def __len__(self) -> int:
        return self._num_batches

    def _places(self, key: int | None) -> Tensor:
        share_key = None if key is None else derived(self._seed or 0)
        own = items.ordered(len(self._item_set), share_key)[self._share]
        return own[items.ordered(len(own), key)][: self._num_batches * self._batch_size]
