"""Which indices each minibatch of an epoch gets, and which random numbers."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils.data import Subset

from edgewise import random
from edgewise.errors import DGLError
from edgewise.structure.ids import as_count


class Ticket(NamedTuple):
    """All that a minibatch depends on, so that any process can make it."""

    indices: Any
    key: int  # of the epoch
    step: int  # how many batches the loader made before this one


class _Serving(threading.local):
    step: int | None = None


_serving = _Serving()


@contextlib.contextmanager
def serving(ticket: Ticket) -> Iterator[None]:
    """A context whose random numbers are those of one minibatch."""
    outer, _serving.step = _serving.step, ticket.step
    try:
        with random.stream(ticket.key, ticket.step):
            yield
    finally:
        _serving.step = outer


def current_step(default: int) -> int:
    """The number of the minibatch that this thread is making for a loader, if any."""
    return default if _serving.step is None else _serving.step


def require_process_group(caller: str) -> None:
    """Refuse `use_ddp` outside torch.distributed."""
    if not (dist.is_available() and dist.is_initialized()):
        raise DGLError(f"{caller}: use_ddp needs torch.distributed.init_process_group first.")


class Schedule:
    """Cuts a tensor, or a dict of them by type, into batches. Each process gets an equal share."""

    def __init__(
        self,
        indices: Tensor | dict[Any, Tensor],
        batch_size: int,
        drop_last: bool,
        use_ddp: bool,
    ) -> None:
        if as_count(batch_size, "batch_size", "DataLoader") == 0:
            raise DGLError("DataLoader: batch_size must be at least 1.")
        self._indices = indices
        self._batch_size = int(batch_size)
        self._drop_last = drop_last
        self._rank, self._ranks = (dist.get_rank(), dist.get_world_size()) if use_ddp else (0, 1)

    def __len__(self) -> int:
        return _divide(self._share(), self._batch_size, self._drop_last)

    def batches(self, shuffle_key: int | None) -> Iterator[Any]:
        """One epoch. Processes that pass the same key share out the same order."""
        bounds = self._bounds()
        total, share, size = bounds[-1], self._share(), self._batch_size
        order = None
        if shuffle_key is not None:
            order = torch.from_numpy(np.random.default_rng(shuffle_key).permutation(total))
        for start in range(0, len(self) * size, size):
            places = torch.arange(start, min(start + size, share)) + self._rank * share
            places %= total  # The last process repeats the first indices to get its full share.
            yield self._take(places if order is None else order[places], bounds)

    def _take(self, places: Tensor, bounds: list[int]) -> Any:
        if isinstance(self._indices, Tensor):
            return self._indices[places.to(self._indices.device)]
        batch = {}
        for (key, ids), start, stop in zip(self._indices.items(), bounds, bounds[1:], strict=False):
            own = places[(places >= start) & (places < stop)]
            if len(own):
                batch[key] = ids[(own - start).to(ids.device)]
        return batch

    def _bounds(self) -> list[int]:
        parts = [self._indices] if isinstance(self._indices, Tensor) else self._indices.values()
        return [0, *itertools.accumulate(map(len, parts))]

    def _share(self) -> int:
        return _divide(self._bounds()[-1], self._ranks, self._drop_last)


def as_indices(indices: Any) -> Any:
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


def _is_batch(item: Any) -> bool:
    return isinstance(item, Mapping) or (isinstance(item, Tensor) and item.numel() != 1)


def _as_tensor(ids: Any) -> Tensor:
    if isinstance(ids, Subset):  # as from random_split
        ids = _as_tensor(ids.dataset)[_as_tensor(ids.indices)]
    if not isinstance(ids, Tensor):
        try:
            ids = torch.tensor(np.array(ids)) if len(ids) else torch.zeros(0, dtype=torch.int64)
        except (TypeError, ValueError):
            raise DGLError(f"DataLoader: indices must be numbers, not {ids!r:.60}.") from None
    if ids.dtype == torch.bool:
        raise DGLError(
            "DataLoader: indices must be ids, not booleans. "
            "Turn a mask into ids with mask.nonzero().squeeze(1)."
        )
    return ids if ids.dim() else ids.view(1)


def _divide(total: int, divisor: int, round_down: bool) -> int:
    return total // divisor if round_down else -(-total // divisor)
