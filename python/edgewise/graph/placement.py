"""The methods of DGLGraph that move it between devices, kinds of memory and id types."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from edgewise._kernels.devices import require_device
from edgewise.errors import DGLError
from edgewise.graph.storage import Storage
from edgewise.structure.ids import check_fits, check_idtype

if TYPE_CHECKING:
    from typing_extensions import Self


class Placement(Storage):
    """Devices, pinned and shared memory, and the width of ids."""

    def to(self, device: Any, **kwargs: Any) -> Self:
        """The graph with its structure and features on `device`. `kwargs` go to `Tensor.to`."""
        if device is None or device == self.device:
            return self
        target = require_device(device, "to")
        if target == self.device:
            return self.local_var()
        # Ids are read on the host at once, so their copy to it must have finished.
        lazily = bool(kwargs.get("non_blocking")) and target.type != "cpu"
        twin = self._with_structure(lambda ids: ids.to(target, non_blocking=lazily))
        twin._node_frames, twin._edge_frames = (
            [frame.mapped(lambda value: value.to(target, **kwargs), target) for frame in frames]
            for frames in (self._node_frames, self._edge_frames)
        )
        return twin

    def cpu(self) -> Self:
        """The graph on the CPU."""
        return self.to(torch.device("cpu"))

    def pin_memory_(self) -> Self:
        """Move the structure and features to page-locked memory, for faster copies to a GPU."""
        if self.device.type != "cpu":
            raise DGLError(f"pin_memory_: the graph is on {self.device}, but must be on the CPU.")
        if not self.is_pinned():
            require_device("cuda", "pin_memory_")
            self._rehouse(Tensor.pin_memory, pinned=True)
        return self

    def unpin_memory_(self) -> Self:
        """Move the structure and features back to ordinary memory."""
        if any(adjacency.pinned for adjacency in self._adjacencies):
            self._rehouse(lambda value: value.clone() if value.is_pinned() else value, pinned=False)
        return self

    def is_pinned(self) -> bool:
        """Whether `pin_memory_` is in effect. A change of structure ends it."""
        return all(adjacency.pinned for adjacency in self._adjacencies)

    def record_stream(self, stream: Any) -> Self:
        """Keep torch from reusing this graph's GPU memory until `stream` has done its work."""
        if self.device.type != "cuda":
            raise DGLError(f"record_stream: the graph is on {self.device}, but must be on a GPU.")
        for *_, tensor in self._tensors():
            tensor.record_stream(stream)
        return self

    def shared_memory(self, name: str, formats: Any = ("coo", "csr", "csc")) -> Self:
        """The structure alone, with the given formats created, in torch's shared memory.

        Hand the result to other processes as an argument; `name` is not used.
        """
        if self.device.type != "cpu":
            raise DGLError(f"shared_memory: the graph is on {self.device}, but must be on the CPU.")
        source = self.formats(formats)
        source.create_formats_()
        twin = source._with_structure(lambda ids: ids.clone().share_memory_())
        twin._node_frames = [frame.blank() for frame in self._node_frames]
        twin._edge_frames = [frame.blank() for frame in self._edge_frames]
        return twin

    def astype(self, idtype: torch.dtype | None) -> Self:
        """The graph with ids of type torch.int32 or torch.int64. Features stay as they are."""
        if idtype is None or idtype == self.idtype:
            return self
        check_idtype(idtype, "astype")
        for what, frames in (("nodes", self._node_frames), ("edges", self._edge_frames)):
            check_fits(max(frame.num_rows for frame in frames), idtype, what, "astype")
        return self._with_structure(lambda ids: ids.to(idtype)).local_var()

    def long(self) -> Self:
        """The graph with 64-bit ids."""
        return self.astype(torch.int64)

    def int(self) -> Self:
        """The graph with 32-bit ids."""
        return self.astype(torch.int32)

    def _with_structure(self, convert: Callable[[Tensor], Tensor]) -> Self:
        twin = self.__copy__()
        twin._adjacencies = [adjacency.mapped(convert) for adjacency in self._adjacencies]
        twin._node_partitions = {i: p.mapped(convert) for i, p in self._node_partitions.items()}
        twin._edge_partitions = {i: p.mapped(convert) for i, p in self._edge_partitions.items()}
        return twin

    def _rehouse(self, convert: Callable[[Tensor], Tensor], pinned: bool) -> None:
        twin = self._with_structure(convert)
        twin._node_frames = [frame.mapped(convert, self.device) for frame in self._node_frames]
        twin._edge_frames = [frame.mapped(convert, self.device) for frame in self._edge_frames]
        for adjacency in twin._adjacencies:
            adjacency.pinned = pinned
        self.__dict__.update(twin.__dict__)
