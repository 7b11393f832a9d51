"""The stage that brings minibatches to the device that trains, while it works on the last."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from torch import Tensor

from edgewise.features.store import is_dense_on_host
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.storage import held_tensors
from edgewise.pipeline.nested import map_nested

_END = object()


class Copier:
    """Copies to one device.

    Args:
        device: Where to.
        pin: Whether copies pass through pinned memory, and so need not be waited for.
        stream: The CUDA stream on which `run` copies, if it is not the current one.
    """

    def __init__(
        self, device: torch.device, pin: bool = False, stream: torch.cuda.Stream | None = None
    ) -> None:
        self.device = device
        self.pin = pin
        self._stream = stream

    def move(self, tensor: Tensor) -> Tensor:
        """The `tensor` on the device."""
        if self.pin and is_dense_on_host(tensor):
            return tensor.contiguous().pin_memory().to(self.device, non_blocking=True)
        return tensor if tensor.device == self.device else tensor.to(self.device)

    def run(
        self, deliver: Callable[[Any], Any], batches: Iterator[Any], threaded: bool
    ) -> Generator[Any, None, None]:
        """`deliver` of each batch. With `threaded`, each is made while the last is in use."""
        make = partial(self._make, deliver, batches)
        if not threaded:
            while (made := make())[0] is not _END:
                yield self._hand_over(*made)
            return
        with ThreadPoolExecutor(1, "edgewise-prefetch") as thread:
            coming = thread.submit(make)
            while (made := coming.result())[0] is not _END:
                coming = thread.submit(make)
                yield self._hand_over(*made)

    def _make(
        self, deliver: Callable[[Any], Any], batches: Iterator[Any]
    ) -> tuple[object, torch.cuda.Event | None]:
        """The next batch or _END, and on a GPU the event after which it may be read."""
        if self.device.type != "cuda":
            return next(map(deliver, batches), _END), None
        with torch.cuda.device(self.device), torch.cuda.stream(self._stream):
            return next(map(deliver, batches), _END), torch.cuda.current_stream().record_event()

    def _hand_over(self, batch: object, ready: torch.cuda.Event | None) -> object:
        if ready is not None:
            stream = torch.cuda.current_stream(self.device)
            stream.wait_event(ready)
            map_nested(partial(_used_on, stream), batch)
        return batch


def _used_on(stream: torch.cuda.Stream, item: object) -> object:
    """Keep torch from reusing the item's memory for the next batch while `stream` reads it."""
    tensors = (
        [tensor for *_, tensor in held_tensors(item)] if isinstance(item, DGLGraph) else [item]
    )
    for tensor in tensors:
        if isinstance(tensor, Tensor) and tensor.is_cuda and tensor.layout == torch.strided:
            tensor.record_stream(stream)
    return item
