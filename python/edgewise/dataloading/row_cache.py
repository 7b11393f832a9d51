"""Keeps recently fetched rows of a feature on the device that trains."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor


class RowCache:
    """Row i lives in slot i % size, until another row takes the slot or the feature changes."""

    def __init__(self, size: int, device: torch.device) -> None:
        self._size = size
        self._device = device
        self._source: Tensor | None = None
        self._version = 0

    def rows(self, source: Tensor, ids: Tensor, fetch: Callable[[Tensor], Tensor]) -> Tensor:
        """`source[ids]` on the device, calling `fetch` with the ids that are not cached."""
        if self._size == 0 or source.is_inference():  # its changes would go unnoticed
            return fetch(ids)
        if source is not self._source or source._version != self._version:
            self._source, self._version = source, source._version
            with torch.inference_mode(False):
                slots = max(min(self._size, len(source)), 1)
                self._held = torch.full((slots,), -1, device=self._device)
                self._rows = source.new_empty((slots, *source.shape[1:]), device=self._device)
        wanted = ids.to(self._device, torch.int64)
        places = wanted % len(self._held)
        rows = self._rows[places]
        missing = (self._held[places] != wanted).nonzero().squeeze(1)
        fresh = fetch(ids[missing.to(ids.device)])
        rows[missing] = fresh
        places, wanted = places[missing], wanted[missing]
        self._held[places] = wanted
        won = self._held[places] == wanted  # several rows may compete for a slot
        self._rows[places[won]] = fresh[won]
        return rows
