"""A cache of rows on a GPU, which forgets those that were used least recently."""

import torch
from torch import Tensor

from edgewise._kernels.devices import require_device
from edgewise.errors import DGLError
from edgewise.structure.ids import as_count, as_ids, check_idtype


class GPUCache:
    """Keeps rows of float32 under integer keys, on the GPU that is current when it is made.

    Args:
        num_items: The most rows that it holds.
        num_feats: The length of a row.
        idtype: The type of the keys: torch.int32 or torch.int64. Default: torch.int64.

    >>> cache = dgl.cuda.GPUCache(1000, 16)  # doctest: +SKIP
    >>> features, ids = torch.ones(9000, 16), torch.arange(5).cuda()  # doctest: +SKIP
    >>> rows, places, keys = cache.query(ids)  # doctest: +SKIP
    >>> rows[places] = fetched = features[keys.cpu()].cuda()  # doctest: +SKIP
    >>> cache.replace(keys, fetched)  # doctest: +SKIP
    """

    def __init__(self, num_items: int, num_feats: int, idtype: torch.dtype = torch.int64) -> None:
        check_idtype(idtype, "GPUCache")
        self.idtype = idtype
        self.total_miss = self.total_queries = 0
        size = as_count(num_items, "num_items", "GPUCache")
        width = as_count(num_feats, "num_feats", "GPUCache")
        if size == 0:
            raise DGLError("GPUCache: num_items must be at least 1.")
        gpu = require_device("cuda", "GPUCache")
        self._rows = torch.zeros(size, width, dtype=torch.float32, device=gpu)
        # For each slot, the number of the call that last used it, or 0 while it is empty.
        self._used = torch.zeros(size, dtype=torch.int64, device=gpu)
        self._keys = torch.zeros(size, dtype=idtype, device=gpu)
        self._calls = 0
        self._index()

    @property
    def miss_rate(self) -> float:
        """The share of all the keys asked for that were missing."""
        return self.total_miss / max(self.total_queries, 1)

    def query(self, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Look up the rows of some keys.

        Args:
            keys: A vector of integers.

        Returns:
            (a row for each key, the places of the missing keys, those keys). The row of a missing
            key is 0.
        """
        keys = as_ids(keys, self.idtype, self._rows.device, "keys", "GPUCache.query")
        slots, is_held = self._use(keys)
        missing = (~is_held).nonzero().squeeze(1)
        self.total_queries += len(keys)
        self.total_miss += len(missing)
        return self._rows[slots].index_fill_(0, missing, 0), missing, keys[missing]

    def replace(self, keys: Tensor, values: Tensor) -> None:
        """Store rows, in place of those with the same keys or else of the least recently used.

        Args:
            keys: A vector of integers. Of a repeated key the last row counts.
            values: A row for each key.
        """
        caller = "GPUCache.replace"
        keys = as_ids(keys, self.idtype, self._rows.device, "keys", caller)
        shape = (len(keys), self._rows.shape[1])
        if values.shape != shape:
            raise DGLError(f"{caller}: values must have shape {shape}, not {tuple(values.shape)}.")
        keys, order = keys.sort(stable=True)
        is_last = torch.ones_like(keys, dtype=torch.bool)
        is_last[:-1] = keys[1:] != keys[:-1]
        keys, rows = keys[is_last], values.detach().to(self._rows)[order[is_last]]
        slots, is_held = self._use(keys)
        self._rows[slots[is_held]] = rows[is_held]
        room = len(self._used) - int(is_held.sum())
        new = (~is_held).nonzero().squeeze(1)[:room]
        oldest = self._used.topk(len(new), largest=False).indices
        self._keys[oldest], self._rows[oldest] = keys[new], rows[new]
        self._used.index_fill_(0, oldest, self._calls)
        self._index()

    def _index(self) -> None:
        """Sorts the keys. Among equal ones, a slot that is in use comes before the empty ones."""
        by_use = self._used.argsort(descending=True)
        self._sorted_keys, order = self._keys[by_use].sort(stable=True)
        self._sorted_slots = by_use[order]

    def _use(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """(some slot for each key, whether it holds that key). Those that do count as used now."""
        self._calls += 1
        at = torch.searchsorted(self._sorted_keys, keys).clamp_(max=len(self._keys) - 1)
        slots = self._sorted_slots[at]
        is_held = (self._keys[slots] == keys) & (self._used[slots] > 0)
        self._used.scatter_reduce_(0, slots, is_held * self._calls, "amax")
        return slots, is_held
