"""Features that a loader fetches by id, from wherever a user keeps them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.devices import Device
from edgewise.errors import DGLError
from edgewise.features.store import TensorStore
from edgewise.structure.ids import Ids, as_ids, check_range

__all__ = [
    "STORAGE_WRAPPERS",
    "FeatureStorage",
    "NumpyStorage",
    "TensorStorage",
    "ThreadedFuture",
    "register_storage_wrapper",
    "wrap_storage",
]

_Result = TypeVar("_Result")
_Wrapper = TypeVar("_Wrapper", bound=type)


class Pending(Protocol):
    """Rows that are on their way."""

    def wait(self) -> Tensor:
        """The rows, once they have come."""


class FeatureStorage:
    """The rows of one feature. A subclass, or any other object, defines `fetch`.

    >>> class Squares(dgl.storages.FeatureStorage):
    ...     def fetch(self, indices, device, pin_memory=False, **kwargs):
    ...         return indices.square().to(device)
    >>> Squares().fetch(torch.tensor([2, 3]), "cpu")
    tensor([4, 9])
    """

    def requires_ddp(self) -> bool:
        """Whether all processes must fetch together, so that the loader needs `use_ddp`."""
        return False

    def fetch(
        self, indices: Tensor, device: Device, pin_memory: bool = False, **kwargs: object
    ) -> Tensor | Pending:
        """Read some rows.

        Args:
            indices: The ids of the rows.
            device: Where they go.
            pin_memory: A hint to stage them in pinned memory on their way to a GPU. Default: False.
            kwargs: Options for `Tensor.to`.

        Returns:
            A row for each id, or an object whose `wait()` gives them, so that several fetches
            overlap.
        """
        raise NotImplementedError(f"{type(self).__name__} must define fetch(indices, device).")


class ThreadedFuture(Generic[_Result]):
    """Calls a function in a thread.

    Args:
        target: The function.
        args: Its arguments.

    >>> dgl.storages.ThreadedFuture(pow, (2, 3)).wait()
    8
    """

    def __init__(self, target: Callable[..., _Result], args: Sequence[object]) -> None:
        thread = ThreadPoolExecutor(1)
        self._future = thread.submit(target, *args)
        thread.shutdown(wait=False)

    def wait(self) -> _Result:
        """The function's result. If it raised an error, so does this."""
        return self._future.result()


STORAGE_WRAPPERS: dict[type, type] = {}
"""The class of storage that `wrap_storage` makes for each class of data."""


def register_storage_wrapper(type_: type) -> Callable[[_Wrapper], _Wrapper]:
    """A decorator for a class of storage, which `wrap_storage` then makes.

    Args:
        type_: The class of the data, which the storage takes as its one argument.

    Returns:
        The decorator, which returns the class unchanged.

    >>> class Table(list):
    ...     pass
    >>> @dgl.storages.register_storage_wrapper(Table)
    ... class TableStorage(dgl.storages.TensorStorage):
    ...     def __init__(self, table):
    ...         super().__init__(torch.tensor(table))
    >>> dgl.storages.wrap_storage(Table([5, 6])).fetch(torch.tensor([1]), "cpu")
    tensor([6])
    """

    def register(wrapper: _Wrapper) -> _Wrapper:
        STORAGE_WRAPPERS[type_] = wrapper
        return wrapper

    return register


def wrap_storage(storage: object) -> FeatureStorage:
    """A storage for some data.

    Args:
        storage: A tensor, an array or data of a registered class. A storage is returned as it is.

    Returns:
        An object with the method `fetch`.

    >>> dgl.storages.wrap_storage(torch.tensor([5, 6, 7])).fetch(torch.tensor([2]), "cpu")
    tensor([7])
    """
    for kind in type(storage).__mro__:
        if kind in STORAGE_WRAPPERS:
            return STORAGE_WRAPPERS[kind](storage)
    if not callable(getattr(storage, "fetch", None)):
        raise DGLError(
            f"A {type(storage).__name__} is no feature storage. Give a tensor, an array or an "
            "object with a method fetch(indices, device, pin_memory)."
        )
    return storage  # type: ignore[return-value]  # It need not be a subclass.


@register_storage_wrapper(Tensor)
class TensorStorage(FeatureStorage):
    """Rows of a tensor.

    Args:
        tensor: The whole feature.

    >>> dgl.storages.TensorStorage(torch.tensor([5, 6, 7])).fetch(torch.tensor([2]), "cpu")
    tensor([7])
    """

    def __init__(self, tensor: Tensor) -> None:
        self.storage = tensor

    def fetch(
        self, indices: Ids, device: Device, pin_memory: bool = False, **kwargs: object
    ) -> Tensor:
        """Read some rows.

        Args:
            indices: The ids of the rows.
            device: Where they go.
            pin_memory: A hint to stage them in pinned memory on their way to a GPU. Default: False.
            kwargs: Options for `Tensor.to`.

        Returns:
            A row for each id.
        """
        ids = _checked(indices, len(self.storage), self.storage.device)
        rows = TensorStore(self.storage, pin_memory and torch.device(device).type == "cuda")
        return rows.read(ids).to(device, **kwargs)  # type: ignore[call-overload]


@register_storage_wrapper(np.ndarray)
class NumpyStorage(FeatureStorage):
    """Rows of an array, which are read in a thread since it may be a mapped file.

    Args:
        arr: The whole feature.

    >>> storage = dgl.storages.NumpyStorage(torch.tensor([5, 6, 7]).numpy())
    >>> storage.fetch(torch.tensor([2]), "cpu").wait()
    tensor([7])
    """

    def __init__(self, arr: np.ndarray) -> None:
        self.arr = arr

    def fetch(
        self, indices: Ids, device: Device, pin_memory: bool = False, **kwargs: object
    ) -> ThreadedFuture[Tensor]:
        """Start to read some rows.

        Args:
            indices: The ids of the rows.
            device: Where they go.
            pin_memory: A hint to stage them in pinned memory on their way to a GPU. Default: False.
            kwargs: Options for `Tensor.to`.

        Returns:
            An object whose `wait()` gives a row for each id.
        """
        ids = _checked(indices, len(self.arr), torch.device("cpu")).numpy()

        def read() -> Tensor:
            rows = torch.from_numpy(np.asarray(self.arr[ids]))
            return rows.to(device, **kwargs)  # type: ignore[call-overload]

        return ThreadedFuture(read, ())


def _checked(indices: Ids, count: int, device: torch.device) -> Tensor:
    ids = as_ids(indices, torch.int64, device, "indices", "fetch")
    check_range(ids, count, "indices", "fetch")
    return ids
