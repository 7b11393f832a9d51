"""The seeds of a task, with whatever belongs to each."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from edgewise._kernels.devices import tensor_of
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, batch
from edgewise.graphbolt.placement import described
from edgewise.structure.ids import as_count, as_ids, check_range

Index = int | slice | Iterable[int]
_Column = Tensor | list[object]


class ItemSet:
    """Columns of one length, such as seeds and their labels.

    Args:
        items: A tensor, array or list; a tuple of them; or a number, for the ids below it.
        names: For each column, the attribute of `MiniBatch` that it becomes. By default they have
            no names, and a batch is the columns themselves.

    >>> import dgl.graphbolt as gb
    >>> gb.ItemSet((torch.tensor([4, 5]), torch.tensor([0, 1])), names=("seeds", "labels"))[1]
    (tensor(5), tensor(1))
    """

    # Programs read `_items`, `_length` and `_itemsets`, so these keep DGL's names and contents.
    _items: int | Tensor | tuple[_Column, ...]

    def __init__(
        self, items: int | Iterable[object], names: str | Sequence[str] | None = None
    ) -> None:
        if not isinstance(items, Iterable) or getattr(items, "ndim", 1) == 0:
            self._length = as_count(items, "a number of items", "ItemSet")
            self._items = items if isinstance(items, Tensor) else self._length
        else:
            self._items = tuple(map(_as_column, items if isinstance(items, tuple) else [items]))
            lengths = [len(column) for column in self._items]
            if len(set(lengths)) != 1:
                raise DGLError(f"ItemSet: the columns must have one length, but have {lengths}.")
            self._length = lengths[0]
        self._names = (
            (names,) if isinstance(names, str) else None if names is None else tuple(names)
        )
        if self._names is not None and len(self._names) != self.num_items:
            raise DGLError(f"ItemSet: there are {self.num_items} columns, but names is {names!r}.")

    @property
    def names(self) -> tuple[str, ...] | None:
        """The name of each column."""
        return self._names

    @property
    def num_items(self) -> int:
        """The number of columns."""
        return len(self._items) if isinstance(self._items, tuple) else 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[object]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Index) -> object:
        """The items at `index`: a tuple of the columns, if there are several."""
        places = _as_places(index, len(self))
        if not isinstance(self._items, tuple):
            like = tensor_of(self._items)
            return places.to(like.device, like.dtype, copy=True)
        taken = tuple(_take(column, places) for column in self._items)
        return taken if len(taken) > 1 else taken[0]

    def __repr__(self) -> str:
        return described(self, {"items": self._items, "names": self._names})


class HeteroItemSet:
    """Items of several types, which are numbered one type after the other.

    Args:
        itemsets: The items of each node type, or each edge type "source:name:destination".

    >>> import dgl.graphbolt as gb
    >>> users, games = gb.ItemSet(2, names="seeds"), gb.ItemSet(3, names="seeds")
    >>> len(gb.HeteroItemSet({"user": users, "game": games}))
    5
    """

    def __init__(self, itemsets: Mapping[str, ItemSet]) -> None:
        self._itemsets = dict(itemsets)
        names = {own.names for own in self._itemsets.values()}
        if len(names) != 1:
            raise DGLError(f"HeteroItemSet: the sets must have the same names, but have {names}.")
        self._names = names.pop()
        self._length = sum(map(len, self._itemsets.values()))

    @property
    def names(self) -> tuple[str, ...] | None:
        """The name of each column."""
        return self._names

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[dict[str, object]]:
        return ({key: item} for key, own in self._itemsets.items() for item in own)

    def __getitem__(self, index: Index) -> dict[str, object]:
        """The items at `index`, for each type that has any."""
        places, found = _as_places(index, len(self)), {}
        for key, own in self._itemsets.items():
            mine = places[(places >= 0) & (places < len(own))]
            if len(mine):
                found[key] = own[mine if places.dim() else int(mine)]
            places = places - len(own)
        return found

    def __repr__(self) -> str:
        return described(self, {"itemsets": self._itemsets, "names": self._names})


ItemSetDict = HeteroItemSet


def _as_column(given: object) -> _Column:
    if isinstance(given, Tensor) and given.dim():
        return given
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf" and given.ndim:
        return torch.from_numpy(given.copy())
    if isinstance(given, (Tensor, Mapping, str)) or not isinstance(given, Iterable):
        raise DGLError(
            f"ItemSet: a column must be a tensor, an array or a list, not {given!r:.60}. "
            "Items of several types go in a HeteroItemSet."
        )
    return list(given)


def _as_places(index: Index, count: int) -> Tensor:
    """A vector of checked places, or one place without a dimension."""
    if isinstance(index, slice):
        chosen = range(count)[index]
        return torch.arange(len(chosen), device="cpu") * chosen.step + chosen.start
    if not isinstance(index, Iterable) or getattr(index, "ndim", 1) == 0:
        return torch.tensor(range(count)[operator.index(index)], device="cpu")  # type: ignore[arg-type]
    listed = index if isinstance(index, (Tensor, np.ndarray)) else list(index)
    places = as_ids(listed, torch.int64, torch.device("cpu"), "the index", "ItemSet")
    check_range(places, count, "the index", "ItemSet")
    return places


def _take(column: _Column, places: Tensor) -> object:
    if not places.dim():
        return column[int(places)]
    if isinstance(column, Tensor):
        return column.index_select(0, places.to(column.device))
    taken = [column[place] for place in places.tolist()]
    graphs = [item for item in taken if isinstance(item, DGLGraph)]
    return batch(graphs) if graphs else default_collate(taken) if taken else taken
