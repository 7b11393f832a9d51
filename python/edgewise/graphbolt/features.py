"""Features: one tensor each, in memory or in a file."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.devices import Device
from edgewise.errors import DGLError
from edgewise.features.pinned import pin_memory_inplace
from edgewise.features.store import TensorStore
from edgewise.graphbolt.csc import as_row_ids
from edgewise.graphbolt.files import FilePath, map_rows
from edgewise.graphbolt.placement import described, moved

Metadata = dict[str, object]


class ReadRows(NamedTuple):
    """The end of `Feature.read_async`."""

    rows: Tensor

    def wait(self) -> Tensor:
        """The rows."""
        return self.rows


class Feature:
    """The base of features, each of which has a row for every node or edge of one type.

    >>> import dgl.graphbolt as gb
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> feature.read(torch.tensor([2])), feature.size()
    (tensor([[7.]]), torch.Size([1]))
    """

    def read(self, ids: Tensor | None = None) -> Tensor:
        """Some rows.

        Args:
            ids: Their numbers. By default, all.

        Returns:
            A row for each id.
        """
        raise NotImplementedError

    def read_async(self, ids: Tensor) -> Iterator[ReadRows]:
        """`read` in `read_async_num_stages` steps, of which the last has a method `wait`.

        Args:
            ids: The numbers of the rows.

        Yields:
            An object for each step. The `wait()` of the last gives a row for each id.
        """
        yield ReadRows(self.read(ids))

    def read_async_num_stages(self, ids_device: torch.device) -> int:
        """The number of steps of `read_async`.

        Args:
            ids_device: A hint of where the ids will be.

        Returns:
            The number, from 1.
        """
        return 1

    def size(self) -> torch.Size:
        """The shape of one row."""
        raise NotImplementedError

    def count(self) -> int:
        """The number of rows."""
        raise NotImplementedError

    def update(self, value: Tensor, ids: Tensor | None = None) -> None:
        """Change some rows.

        Args:
            value: The new rows.
            ids: Their numbers. By default `value` takes the place of all rows.
        """
        raise NotImplementedError

    def metadata(self) -> Metadata:
        """Whatever else is known about the feature."""
        return {}

    def version(self) -> int | None:
        """A number that changes whenever a row does, or None if that cannot be known."""
        return None

    def is_on_disk(self) -> bool:
        """Whether a read may have to wait for a file."""
        return False


class TorchBasedFeature(Feature):
    """A feature that shares a tensor.

    Args:
        torch_feature: The tensor, with a row for each node or edge.
        metadata: Whatever else is known about it. By default, nothing.

    >>> import dgl.graphbolt as gb
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> feature.read(torch.tensor([2])), feature.size()
    (tensor([[7.]]), torch.Size([1]))
    """

    def __init__(self, torch_feature: Tensor, metadata: Metadata | None = None) -> None:
        self._tensor = _as_rows(torch_feature)  # programs read it by this name
        self._metadata = {} if metadata is None else metadata
        self._updates = 0

    def read(self, ids: Tensor | None = None) -> Tensor:
        """Some rows: on the tensor's GPU if it is on one, and else where the ids are.

        Args:
            ids: Their numbers. By default, the tensor itself.

        Returns:
            A row for each id.
        """
        if ids is None:
            return self._writable()
        rows = self._tensor
        ids = as_row_ids(ids, len(rows), f"{type(self).__name__}.read")
        return TensorStore(rows).read(ids if rows.is_cpu else ids.to(rows.device))

    def size(self) -> torch.Size:
        """The shape of one row."""
        return self._tensor.shape[1:]

    def count(self) -> int:
        """The number of rows."""
        return len(self._tensor)

    def update(self, value: Tensor, ids: Tensor | None = None) -> None:
        """Change some rows of the tensor.

        Args:
            value: The new rows.
            ids: Their numbers. By default `value` takes the place of the tensor.
        """
        self._updates += 1
        if ids is None:
            self._tensor = _as_rows(value)
            return
        ids = as_row_ids(ids, self.count(), "update")
        if value.shape != (len(ids), *self.size()):
            raise DGLError(
                f"update: {len(ids)} rows of this feature have the shape "
                f"{(len(ids), *self.size())}, but the value has {tuple(value.shape)}."
            )
        rows = self._writable()
        rows[ids.to(rows.device)] = value.to(rows)

    def metadata(self) -> Metadata:
        """Whatever else is known about the feature."""
        return self._metadata

    def version(self) -> int | None:
        """A number that changes whenever a row does, or None for a tensor that is being learnt."""
        writes = None if self._tensor.requires_grad else TensorStore(self._tensor).version()
        return None if writes is None else hash((self._updates, id(self._tensor), writes))

    def pin_memory_(self) -> TorchBasedFeature:
        """Pin the tensor where it is, so that a GPU can read it. Returns this feature."""
        self._pin = pin_memory_inplace(self._tensor)
        return self

    def is_pinned(self) -> bool:
        """Whether the tensor is in pinned memory."""
        return self._tensor.is_pinned()

    def to(self, device: Device) -> TorchBasedFeature:
        """This feature on a device. A tensor that is there already is shared.

        Args:
            device: Where, or "pinned".

        Returns:
            A new feature.
        """
        twin = copy.copy(self)
        twin.update(moved(self._tensor, device))  # type: ignore[arg-type]
        return twin

    def __repr__(self) -> str:
        return described(self, {"feature": self._tensor, "metadata": self._metadata})

    def _writable(self) -> Tensor:
        return self._tensor


class DiskBasedFeature(TorchBasedFeature):
    """A feature in a .npy file that may be larger than memory. Updates do not change the file.

    Args:
        path: The file, with a row for each node or edge. A vector counts as one column.
        metadata: Whatever else is known about it. By default, nothing.
        num_threads: A hint. Torch's threads read the rows. By default there is no hint.

    >>> import dgl.graphbolt as gb
    >>> gb.numpy_save_aligned("x.npy", torch.tensor([[5.0], [6.0]]).numpy())
    >>> gb.DiskBasedFeature("x.npy").read(torch.tensor([1]))
    tensor([[6.]])
    """

    def __init__(
        self, path: FilePath, metadata: Metadata | None = None, num_threads: int | None = None
    ) -> None:
        self.path = os.path.abspath(path)
        super().__init__(as_columns(map_rows(self.path, "r", at_random=True)), metadata)
        self._mapped = self._tensor

    def is_on_disk(self) -> bool:
        """Whether the rows are still those of the file."""
        return self._tensor is self._mapped

    def read_into_memory(self) -> TorchBasedFeature:
        """A copy of all rows."""
        rows = as_columns(map_rows(self.path, "r")) if self.is_on_disk() else self._tensor
        return TorchBasedFeature(rows.clone(), self._metadata)

    def pin_memory_(self) -> DiskBasedFeature:
        """This feature, which stays on the disk."""
        return self

    def to(self, _: Device) -> DiskBasedFeature:
        """This feature, which stays on the disk. Rows are read to the device of their ids.

        Returns:
            This feature.
        """
        return self

    def __reduce__(self) -> tuple[object, ...]:
        state = None if self.is_on_disk() else {"_tensor": self._tensor}
        return type(self), (self.path, self._metadata), state

    def __repr__(self) -> str:
        return described(self, {"path": self.path, "metadata": self._metadata})

    def _writable(self) -> Tensor:
        # A write to the first mapping would end the process. This one counts as private memory.
        if self.is_on_disk():
            self._tensor = as_columns(map_rows(self.path, "c"))
        return self._tensor


def as_columns(rows: Tensor) -> Tensor:
    """`rows`, or a vector as a matrix of one column."""
    return rows.unsqueeze(1) if rows.dim() == 1 else rows


def _as_rows(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor) or tensor.dim() == 0:
        raise DGLError(f"A feature must be a tensor with a row for each item, not {tensor!r:.60}.")
    return tensor
