"""DGL's own classes of arrays and of ids, which some programs pass around. Both hold a tensor."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils import dlpack

from edgewise.errors import DGLError
from edgewise.structure.ids import Ids, as_ids


class NDArray:
    """A tensor as DGL's native functions took it.

    Args:
        tensor: Its data, which is shared.
    """

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor.detach()
        self.shape = tuple(tensor.shape)
        self.dtype = str(tensor.dtype).removeprefix("torch.")
        self.ctx = self.context = tensor.device

    def __len__(self) -> int:
        return len(self.tensor)

    def asnumpy(self) -> np.ndarray:
        """A copy of the data."""
        return self.tensor.cpu().numpy().copy()

    def to_dlpack(self) -> object:
        """A DLPack capsule of the data."""
        return dlpack.to_dlpack(self.tensor)


class Index:
    """A vector of ids, to be read in one of three forms.

    Args:
        data: An id, several, or a slice with a stop.
        dtype: "int64" or "int32". Default: "int64".

    >>> dgl.utils.Index([2, 5]).tonumpy()
    array([2, 5])
    """

    def __init__(self, data: Ids | slice | NDArray, dtype: str = "int64") -> None:
        if dtype not in ("int32", "int64"):
            raise DGLError(f"toindex: dtype must be 'int32' or 'int64', not {dtype!r}.")
        if isinstance(data, slice):
            data = torch.arange(data.start or 0, data.stop, data.step or 1)
        ids = data.tensor if isinstance(data, NDArray) else data
        self._ids = as_ids(ids, getattr(torch, dtype), None, "data", "toindex")
        self.dtype = dtype

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[int]:
        return iter(self._ids.tolist())

    def __getitem__(self, i: int) -> int:
        return int(self._ids[i])

    def tonumpy(self) -> np.ndarray:
        """The ids as an array."""
        return self._ids.cpu().numpy()

    def tousertensor(self, ctx: torch.device | None = None) -> Tensor:
        """The ids as a tensor.

        Args:
            ctx: Its device. By default, the CPU.

        Returns:
            A vector of the ids.
        """
        return self._ids.to(ctx or "cpu")

    def todgltensor(self) -> NDArray:
        """The ids as an `NDArray`."""
        return NDArray(self._ids)


def toindex(data: Ids | slice | NDArray | Index, dtype: str = "int64") -> Index:
    """Ids as an `Index`.

    Args:
        data: An id, several, or a slice with a stop. An `Index` is returned as it is.
        dtype: "int64" or "int32". Default: "int64".

    Returns:
        The `Index`.

    >>> dgl.utils.toindex(slice(0, 3)).tousertensor()
    tensor([0, 1, 2])
    """
    return data if isinstance(data, Index) else Index(data, dtype)
