"""Features that keep the rows which were read last in faster memory."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import Tensor

from edgewise._kernels.devices import require_device
from edgewise.errors import DGLError
from edgewise.features.store import CachedStore
from edgewise.graphbolt.csc import as_row_ids
from edgewise.graphbolt.features import Feature, Metadata
from edgewise.structure.ids import as_count

_Key = TypeVar("_Key")
_Cached = TypeVar("_Cached", bound="CachedFeature")

# A loader reads on a thread of its own, while the program may read too.
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class _Fallback:
    """A `feature` as a store that counts the rows which are read from it."""

    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        self.rows_read = 0
        self.updates = 0

    def __len__(self) -> int:
        try:
            return self.feature.count()
        except NotImplementedError:
            return 2**63 - 1

    def read(self, ids: Tensor) -> Tensor:
        self.rows_read += len(ids)
        return self.feature.read(ids)

    read_later = read

    def version(self) -> int | None:
        """A feature that does not tell of its changes is taken to change only through the cache."""
        if type(self.feature).version is Feature.version:
            return self.updates
        own = self.feature.version()
        return None if own is None else hash((own, self.updates))


class CachedFeature(Feature):
    """Keeps up to `size` bytes of the rows of `feature` on `device`."""

    def __init__(self, feature: Feature, size: int, device: torch.device) -> None:
        self._fallback = _Fallback(feature)
        self._most_bytes = as_count(size, "the size of the cache", type(self).__name__)
        self._device = device
        self._rows_read = 0
        self._start()

    @property
    def cache_size_in_bytes(self) -> int:
        """The room for rows."""
        return self._slots * self._row_bytes

    @property
    def miss_rate(self) -> float:
        """The fraction of the rows so far that were not in the cache."""
        return self._fallback.rows_read / max(self._rows_read, 1)

    def read(self, ids: Tensor | None = None) -> Tensor:
        """Some rows.

        Args:
            ids: Their numbers. By default all, which pass the cache by.

        Returns:
            A row for each id.
        """
        if ids is None:
            return self._fallback.feature.read()
        ids = as_row_ids(ids, len(self._fallback), f"{type(self).__name__}.read")
        with _lock:
            self._rows_read += len(ids)
            rows = self._store.read(ids)
        return rows if ids.is_cpu else rows.to(ids.device)

    def size(self) -> torch.Size:
        """The shape of one row."""
        return self._fallback.feature.size()

    def count(self) -> int:
        """The number of rows."""
        return self._fallback.feature.count()

    def update(self, value: Tensor, ids: Tensor | None = None) -> None:
        """Change some rows of the other feature, and empty the cache.

        Args:
            value: The new rows.
            ids: Their numbers. By default `value` takes the place of all rows.
        """
        with _lock:
            self._fallback.feature.update(value, ids)
            self._fallback.updates += 1
            if ids is None:  # the rows may have another size now
                self._start()

    def metadata(self) -> Metadata:
        """That of the other feature."""
        return self._fallback.feature.metadata()

    def version(self) -> int | None:
        """That of the other feature."""
        return self._fallback.feature.version()

    def is_on_disk(self) -> bool:
        """Whether the other feature is."""
        return self._fallback.feature.is_on_disk()

    def is_pinned(self) -> bool:
        """False: the cache is not in pinned memory."""
        return False

    def _start(self) -> None:
        self._row_bytes = _row_bytes(self._fallback.feature)
        self._slots = min(self._most_bytes // self._row_bytes, len(self._fallback))
        self._store = CachedStore(self._fallback, self._slots, self._device)


class CPUCachedFeature(CachedFeature):
    """A feature, usually on disk, with a cache in main memory.

    Args:
        fallback_feature: The feature.
        cache: The size of the cache in bytes. By default, `max_cache_size_in_bytes`.
        offset: A hint of which rows to evict, as `policy` is, whose place this is in DGL 2.4.
            Default: 0.
        pin_memory: A hint that the rows go on to a GPU. Default: False.
        max_cache_size_in_bytes: Another name for `cache`. By default, `cache`.
        policy: A hint such as "lru". A row is evicted by the next that needs its slot. By default
            there is no hint.

    >>> import dgl.graphbolt as gb
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> gb.CPUCachedFeature(feature, 1024).read(torch.tensor([2]))
    tensor([[7.]])
    """

    def __init__(
        self,
        fallback_feature: Feature,
        cache: int | None = None,
        offset: int | str | None = 0,
        pin_memory: bool = False,
        *,
        max_cache_size_in_bytes: int | None = None,
        policy: str | None = None,
    ) -> None:
        size = max_cache_size_in_bytes if cache is None else cache
        if size is None:
            raise DGLError("CPUCachedFeature needs the size of its cache in bytes.")
        super().__init__(fallback_feature, size, torch.device("cpu"))


class GPUCachedFeature(CachedFeature):
    """A feature with a cache on the current GPU.

    Args:
        fallback_feature: The feature.
        max_cache_size_in_bytes: The size of the cache. Default: 0.
        cache_size: That size in rows, as in DGL 2.1. By default the size in bytes counts.

    >>> import dgl.graphbolt as gb
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> cached = gb.GPUCachedFeature(feature, 1024)  # doctest: +SKIP
    """

    def __init__(
        self,
        fallback_feature: Feature,
        max_cache_size_in_bytes: int = 0,
        *,
        cache_size: int | None = None,
    ) -> None:
        if cache_size is not None:
            max_cache_size_in_bytes = cache_size * _row_bytes(fallback_feature)
        device = require_device("cuda", "GPUCachedFeature")
        super().__init__(fallback_feature, max_cache_size_in_bytes, device)


def cpu_cached_feature(
    fallback_features: Feature | Mapping[_Key, Feature],
    max_cache_size_in_bytes: int,
    policy: str | None = None,
    pin_memory: bool = False,
) -> CPUCachedFeature | dict[_Key, CPUCachedFeature]:
    """A `CPUCachedFeature`, or a dict of them.

    Args:
        fallback_features: A feature, or a dict of them.
        max_cache_size_in_bytes: The size of all caches, which each shares in by its own size.
        policy: A hint such as "lru". A row is evicted by the next that needs its slot. By default
            there is no hint.
        pin_memory: A hint that the rows go on to a GPU. Default: False.

    Returns:
        The features with caches, in the form that they were given in.

    >>> import dgl.graphbolt as gb
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> gb.cpu_cached_feature(feature, 1024).read(torch.tensor([2]))
    tensor([[7.]])
    """
    return _cached(CPUCachedFeature, fallback_features, max_cache_size_in_bytes)


def gpu_cached_feature(
    fallback_features: Feature | Mapping[_Key, Feature], max_cache_size_in_bytes: int
) -> GPUCachedFeature | dict[_Key, GPUCachedFeature]:
    """A `GPUCachedFeature`, or a dict of them.

    Args:
        fallback_features: A feature, or a dict of them.
        max_cache_size_in_bytes: The size of all caches, which each shares in by its own size.

    Returns:
        The features with caches, in the form that they were given in.

    >>> import dgl.graphbolt as gb
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> cached = gb.gpu_cached_feature(feature, 1024)  # doctest: +SKIP
    """
    return _cached(GPUCachedFeature, fallback_features, max_cache_size_in_bytes)


def _cached(
    make: Callable[[Feature, int], _Cached], features: Feature | Mapping[_Key, Feature], size: int
) -> _Cached | dict[_Key, _Cached]:
    if not isinstance(features, Mapping):
        return make(features, size)
    sizes = {key: _row_bytes(each) * each.count() for key, each in features.items()}
    total = max(sum(sizes.values()), 1)
    return {key: make(each, size * sizes[key] // total) for key, each in features.items()}


def _row_bytes(feature: Feature) -> int:
    none = feature.read(torch.empty(0, dtype=torch.int64, device="cpu"))
    return max(none.shape[1:].numel() * none.element_size(), 1)
