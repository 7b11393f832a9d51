"""The base of the stages that change one minibatch at a time, and the stage that copies it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch.utils.data import IterDataPipe, functional_datapipe

from edgewise._kernels.devices import Device, require_device
from edgewise.errors import DGLError
from edgewise.graphbolt.batch import MiniBatch
from edgewise.graphbolt.placement import moved

Pipe = IterDataPipe[Any]
"""A stage, with all the stages before it."""


@functional_datapipe("transform")
class MiniBatchTransformer(IterDataPipe[object]):
    """The stage `transform`, which calls a function on each minibatch.

    Args:
        datapipe: The stage before.
        transformer: Takes a minibatch and returns one. By default it stays as it is.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> def label(batch):
    ...     batch.labels = batch.seeds * 10
    ...     return batch
    >>> next(iter(items.transform(label))).labels
    tensor([10])
    """

    def __init__(self, datapipe: Pipe, transformer: Callable[[Any], object] | None = None) -> None:
        if not (transformer is None or callable(transformer)):
            raise DGLError(f"transform: expected a function, not {transformer!r:.60}.")
        self.datapipe = datapipe
        self.transformer = transformer

    def __len__(self) -> int:
        return len(self.datapipe)

    def __iter__(self) -> Iterator[object]:
        for batch in self.datapipe:
            yield transformed(self, batch)


def transformed(stage: MiniBatchTransformer, batch: object) -> object:
    """What `stage` makes of one `batch`."""
    if stage.transformer is None:
        return batch
    if (result := stage.transformer(batch)) is None:
        raise DGLError(f"transform: {stage.transformer!r} must return the minibatch, not None.")
    return result


def as_minibatch(batch: object, caller: str) -> MiniBatch:
    """Refuse a `batch` that is no MiniBatch, in the name of `caller`."""
    if not isinstance(batch, MiniBatch):
        raise DGLError(
            f"{caller} needs a MiniBatch, but got a {type(batch).__name__}. "
            "Name the columns of the ItemSet, as in names='seeds'."
        )
    return batch


@functional_datapipe("copy_to")
class CopyTo(MiniBatchTransformer):
    """The stage `copy_to`, which moves all of each minibatch to a device.

    Args:
        datapipe: The stage before.
        device: Where to.
        non_blocking: Whether a minibatch may go on before its copies to a GPU are done. Default:
            False.
        extra_attrs: A hint of attributes that must be moved too. All are. By default there is no
            hint.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> next(iter(items.copy_to("cpu"))).seeds.device
    device(type='cpu')
    """

    def __init__(
        self,
        datapipe: Pipe,
        device: Device,
        non_blocking: bool = False,
        extra_attrs: Sequence[str] | None = None,
    ) -> None:
        super().__init__(datapipe, self._copy)
        self.device = require_device(device, "copy_to")
        self.non_blocking = non_blocking is True and self.device.type == "cuda"

    def _copy(self, batch: object) -> object:
        if isinstance(batch, MiniBatch):
            return batch.to(self.device, self.non_blocking)
        return moved(batch, self.device, self.non_blocking)
