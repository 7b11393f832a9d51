"""Carries graphs and batches between a loader and its worker processes.

Torch alone would open a shared-memory file for every tensor, however small, and would pickle a
batch in a background thread, where a failure leaves the main process waiting for ever.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from types import NotImplementedType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import get_worker_info

from edgewise._kernels.layouts import Layouts
from edgewise.dataloading.mapped_files import MappedFiles
from edgewise.features.lazy import Deferred, value_of
from edgewise.graph.dglgraph import DGLBlock, DGLGraph
from edgewise.structure.membership import Membership
from edgewise.structure.relation import Relation

_Recipe = tuple[Any, ...] | NotImplementedType

_SHARED_FROM_BYTES = 2**19  # below this, a copy through the pipe is cheaper than a shared file


class Parcel:
    """A value that is packed now, and that arrives in the other process as the value itself.

    `references` says, by their ids, how the receiver finds the objects that it has already.
    """

    def __init__(self, value: object, references: dict[int, Any] | None = None) -> None:
        self._packed = _BatchPacker.pack(value, references or {})

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._packed,)


class Inheritance:
    """A value for a worker that is being spawned, which then shares its large tensors."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (_InheritancePacker.pack(self._value, {}),)


class _Packer(ForkingPickler):
    """Both ends are ours, so graphs travel with all their formats and are not checked again."""

    def __init__(self, buffer: io.BytesIO, references: dict[int, Any]) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self._references = references

    @classmethod
    def pack(cls, value: object, references: dict[int, Any]) -> bytes:
        buffer = io.BytesIO()
        cls(buffer, references).dump(value)
        return buffer.getvalue()

    def reducer_override(self, obj: object) -> _Recipe:
        if id(obj) in self._references:
            return self._references[id(obj)]
        if isinstance(obj, Deferred):
            if self._can_wait(obj):
                return Deferred, (obj.source, obj.ids, obj.convert)
            return value_of, (obj.get(),)
        if type(obj) is Tensor:
            return self.reduce_tensor(obj) if _is_ordinary(obj) else NotImplemented
        if isinstance(obj, Relation):
            return _relation, (obj.formats, obj.num_src, obj.num_dst, obj.allowed, _known(obj))
        if isinstance(obj, Membership):
            return Membership, (obj.counts, obj.total, obj.scattered)
        if isinstance(obj, DGLGraph) and type(obj).__getstate__ is DGLGraph.__getstate__:
            return _blank, (type(obj),), vars(obj), None, None, _set_attributes
        return NotImplemented

    def _can_wait(self, column: object) -> bool:
        """Whether the receiver has the tensor that these rows are to be gathered from."""
        while id(column) not in self._references:
            if not (isinstance(column, Deferred) and column.is_pending):
                return False
            if column.convert not in (None, torch.clone):
                return False
            column = column.source
        return True

    def reduce_tensor(self, tensor: Tensor) -> _Recipe:
        if tensor.nbytes < _SHARED_FROM_BYTES:
            flat = torch.empty(tensor.numel(), dtype=tensor.dtype, device="cpu")
            flat.view(tensor.shape).copy_(tensor)
            return _tensor, (flat.view(torch.uint8).numpy().tobytes(), tensor.dtype, tensor.shape)
        return NotImplemented  # torch moves it to shared memory


class _BatchPacker(_Packer):
    def reduce_tensor(self, tensor: Tensor) -> _Recipe:
        if _SHARED_FROM_BYTES <= tensor.nbytes < tensor.untyped_storage().nbytes() // 2:
            return Tensor.detach, (tensor.clone(),)  # a view would take its whole storage along
        return super().reduce_tensor(tensor)


class _InheritancePacker(_Packer):
    _files: MappedFiles | None = None

    def reduce_tensor(self, tensor: Tensor) -> _Recipe:
        large, shared = tensor.nbytes >= _SHARED_FROM_BYTES, tensor.is_shared()
        if large or shared:
            self._files = self._files or MappedFiles()
            if (recipe := self._files.recipe(tensor)) is None:
                return NotImplemented  # torch shares it
            if large:
                return recipe
        return super().reduce_tensor(tensor)


def _is_ordinary(tensor: Tensor) -> bool:
    return (
        tensor.is_cpu
        and tensor.layout == torch.strided
        and not (tensor.requires_grad or tensor.is_quantized or tensor.is_nested)
    )


def _known(layouts: Layouts) -> dict[str, Any]:
    return {"plans": layouts.plans, "reaches_all": layouts.reaches_all}


def _relation(
    formats: dict[str, Any],
    num_src: int,
    num_dst: int,
    allowed: Sequence[str],
    known: dict[str, Any],
) -> Relation:
    relation = Relation.from_formats(formats, num_src, num_dst, allowed)
    _set_attributes(relation, known)
    return relation


def _blank(kind: type) -> object:
    return object.__new__(kind)


def _set_attributes(obj: object, attributes: dict[str, Any]) -> None:
    vars(obj).update(attributes)


def _tensor(data: bytes, dtype: torch.dtype, shape: torch.Size) -> Tensor:
    tensor = torch.empty(shape, dtype=dtype, device="cpu")
    if data:
        tensor.view(-1).view(torch.uint8).numpy()[:] = np.frombuffer(data, np.uint8)
    return tensor


def _reduce_for_process(g: DGLGraph) -> Any:
    """The workers of torch's own loader send a graph as a parcel. Others share all its tensors."""
    if get_worker_info() is None:
        return g.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    return Parcel(g).__reduce__()


ForkingPickler.register(DGLGraph, _reduce_for_process)
ForkingPickler.register(DGLBlock, _reduce_for_process)
