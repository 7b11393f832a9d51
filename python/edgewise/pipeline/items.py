"""The stage that cuts ids into batches, and gives each batch its random numbers."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Subset

from edgewise import random
from edgewise._kernels.uploads import send
from edgewise.errors import DGLError
from edgewise.structure.ids import IdArray, as_count

Items = Tensor | dict[Any, Tensor]
"""The ids of one node or edge type, or of several in a dict."""
Indices = IdArray | Subset[Any] | Mapping[Any, IdArray] | Iterable[Any]
"""Ids as users give them to a loader, or ready batches."""


class Ticket(NamedTuple):
    """All that a minibatch depends on, so that any thread or process can make it."""

    indices: Any
    key: int  # of the epoch
    number: int  # within the epoch
    step: int  # how many batches the loader made before this one


class _Serving(threading.local):
    ticket: Ticket | None = None


_serving = _Serving()


@contextlib.contextmanager
def serving(ticket: Ticket) -> Iterator[None]:
    """A context whose random numbers are those of the minibatch of `ticket`."""
    outer, _serving.ticket = _serving.ticket, ticket
    try:
        with random.stream(ticket.key, ticket.number):
            yield
    finally:
        _serving.ticket = outer


def current_ticket() -> Ticket | None:
    """That of the minibatch which this thread is making for a loader, if any."""
    return _serving.ticket


def as_batch_size(batch_size: int, caller: str) -> int:
    """Refuse a `batch_size` below 1 in the name of `caller`."""
    if as_count(batch_size, "batch_size", caller) == 0:
        raise DGLError(f"{caller}: batch_size must be at least 1.")
    return int(batch_size)


def count_items(items: Items) -> int:
    """The number of `items` of all types."""
    return len(items) if isinstance(items, Tensor) else sum(map(len, items.values()))


def count_batches(count: int, batch_size: int, drop_last: bool) -> int:
    """How many batches `count` items make. With `drop_last`, only full ones count."""
    return count // batch_size if drop_last else -(-count // batch_size)


def ordered(count: int, shuffle_key: int | None) -> Tensor:
    """The numbers below `count`, in the order that `shuffle_key` gives, or ascending."""
    if shuffle_key is None:
        return torch.arange(count, device="cpu")
    return torch.from_numpy(np.random.default_rng(shuffle_key).permutation(count))


def cut(places: Tensor, batch_size: int, drop_last: bool) -> Iterator[Tensor]:
    """The `places` in runs of `batch_size`."""
    for number in range(count_batches(len(places), batch_size, drop_last)):
        yield places[number * batch_size : (number + 1) * batch_size]


def take(items: Items, places: Tensor) -> Items:
    """The `items` at these `places`, where each type follows the last. Only types with any."""
    if isinstance(items, Tensor):
        return items.index_select(0, send(places, items.device))
    if len(items) == 1 and places.shape[0]:
        return {key: ids.index_select(0, send(places, ids.device)) for key, ids in items.items()}
    batch, start = {}, 0
    for key, ids in items.items():
        own = places[(places >= start) & (places < start + len(ids))]
        if len(own):
            batch[key] = ids[send(own - start, ids.device)]
        start += len(ids)
    return batch


def as_indices(indices: Indices) -> Items | Iterable[Any]:
    """Ids as a tensor or a dict of tensors. Any other iterable holds ready batches, and stays."""
    if isinstance(indices, Mapping):
        return {key: _as_tensor(ids) for key, ids in indices.items()}
    if isinstance(indices, Sequence) and any(map(_is_batch, itertools.islice(indices, 1))):
        return indices
    if isinstance(indices, (Tensor, Sequence, Subset)) or hasattr(indices, "__array__"):
        return _as_tensor(indices)
    if not isinstance(indices, Iterable) and not hasattr(indices, "__getitem__"):
        raise DGLError(f"DataLoader: indices must be a tensor of ids, not {indices!r:.60}.")
    return _as_tensor(sorted(indices)) if isinstance(indices, (set, frozenset)) else indices


def _is_batch(item: object) -> bool:
    return isinstance(item, Mapping) or (isinstance(item, Tensor) and item.numel() != 1)


def _as_tensor(ids: Any) -> Tensor:
    if isinstance(ids, Subset):  # as from random_split
        ids = _as_tensor(ids.dataset)[_as_tensor(ids.indices)]
    if not isinstance(ids, Tensor):
        try:
            ids = torch.from_numpy(np.array(ids) if len(ids) else np.zeros(0, np.int64))
        except (TypeError, ValueError):
            raise DGLError(f"DataLoader: indices must be numbers, not {ids!r:.60}.") from None
    if ids.dtype == torch.bool:
        raise DGLError(
            "DataLoader: indices must be ids, not booleans. "
            "Turn a mask into ids with mask.nonzero().squeeze(1)."
        )
    return ids if ids.dim() else ids.view(1)
