"""Features that are gathered from a parent graph when they are first read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeGuard

import torch
from torch import Tensor

from edgewise._kernels.devices import is_capturing
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.torch_private import is_plain, is_transformed
from edgewise.features.frame import Frame, LazyFeature, Scheme
from edgewise.features.mappings import FeatureMapping

_Convert = Callable[[Tensor], Tensor]


class Deferred:
    """`source[ids]`, or all of `source` moved by `convert`: computed once, when it is needed."""

    def __init__(self, source: Column, ids: Column | None, convert: _Convert | None = None) -> None:
        self.source = source
        self.ids = ids
        self.convert = convert
        self.is_pending = True
        self._tracks_gradients = torch.is_grad_enabled()

    def get(self) -> Tensor:
        """The rows."""
        if self.is_pending:
            if not is_plain() or is_transformed():
                return self._compute()  # A traced tensor must not be kept.
            # A first read during evaluation must not cut later ones off from their gradients.
            tracks_gradients = self._tracks_gradients or torch.is_grad_enabled()
            with torch.inference_mode(False), torch.set_grad_enabled(tracks_gradients):
                value = self._compute()
            if is_capturing(value.device):
                return value
            self.source, self.ids, self.convert, self.is_pending = value, None, None, False
        return value_of(self.source)

    def _compute(self) -> Tensor:
        source, ids, convert = self.source, self.ids, self.convert
        rows = value_of(source) if ids is None else _rows(source, value_of(ids))
        return rows if convert is None else convert(rows)


class Widened(Deferred):
    """The source of a `Deferred` whose rows are int64, but are stored in the int32 `ids`."""

    def __init__(self, ids: Tensor) -> None:
        super().__init__(ids, None, Tensor.long)


Column = Tensor | Deferred


def value_of(column: Column) -> Tensor:
    """The tensor of a column, which is gathered now if need be."""
    return column.get() if isinstance(column, Deferred) else column


def _origin(column: Column) -> Tensor:
    """A tensor with the column's scheme, found without gathering."""
    if isinstance(column, Widened):
        return value_of(column.source).new_empty(0, dtype=torch.int64)
    return _origin(column.source) if isinstance(column, Deferred) else column


def _rows(column: Column, ids: Tensor) -> Tensor:
    """Some rows of a column, on the device of `ids`. An unread column stays unread."""
    if not (isinstance(column, Deferred) and column.is_pending):
        return gather_rows(value_of(column), ids)
    rows = _rows(column.source, ids if column.ids is None else _rows(column.ids, ids))
    return rows.long() if isinstance(column, Widened) else rows


def _is_unread(column: Column | None) -> TypeGuard[Deferred]:
    return isinstance(column, Deferred) and column.is_pending


def _held(column: Column | None) -> Iterator[Tensor]:
    if isinstance(column, Deferred):
        yield from _held(column.ids)
        yield from _held(column.source)
    elif isinstance(column, Tensor):
        yield column


def _index_of(ids: Column) -> Tensor:
    """A tensor with the length and the device of `ids`, found without gathering."""
    if isinstance(ids, Deferred):
        return _index_of(ids.source if ids.ids is None else ids.ids)
    return ids


def _own_copy(ids: Column) -> Column:
    """The same ids, out of reach of writes to these."""
    if isinstance(ids, Deferred) and ids.is_pending:
        return Deferred(ids.source, ids.ids, ids.convert)
    return value_of(ids).clone()


def _composed(outer: Column, inner: Column) -> Column:
    """`outer[inner]`. Only one such step may wait, or a chain of subgraphs would keep them all."""
    return _rows(outer, value_of(inner)) if _is_unread(outer) else Deferred(outer, inner)


def _deferred_rows(columns: Mapping[str, Column], ids: Column) -> dict[str, Column]:
    """The rows `ids` of each column.

    Those of an unread column come straight from its source. So a subgraph keeps no ancestor but
    the one that has the tensor, and does not see what is later written to those in between.
    """
    if not columns:
        return {}
    own = _own_copy(ids)
    # The columns of a frame mostly share their ids. Torch's compiler may give those no `id`.
    composed: list[tuple[Column, Column]] = []
    rows: dict[str, Column] = {}
    for name, column in columns.items():
        places = own
        while _is_unread(column) and not isinstance(column, Widened):
            if column.ids is not None and places is own:
                known = [result for earlier, result in composed if earlier is column.ids]
                places = known[0] if known else _composed(column.ids, own)
                if not known:
                    composed.append((column.ids, places))
            elif column.ids is not None:
                places = _rows(column.ids, value_of(places))
            column = column.source
        rows[name] = Deferred(column, places)
    return rows


def _deferred_move(column: Column, convert: _Convert) -> Deferred:
    """The column moved by `convert`, which takes the place of any move that is still to come."""
    if isinstance(column, Deferred) and column.is_pending:
        return Deferred(column.source, column.ids, convert)
    return Deferred(column, None, convert)


class LazyColumns(FeatureMapping[str, Tensor]):
    """Tensors by name, of which some may not have been gathered yet."""

    def __init__(self, entries: dict[str, Column]) -> None:
        self.entries = entries

    def __getitem__(self, name: str) -> Tensor:
        return value_of(self.entries[name])

    def __setitem__(self, name: str, value: Tensor) -> None:
        self.entries[name] = value

    def __delitem__(self, name: str) -> None:
        del self.entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __or__(self, other: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {**other, **self}

    def __repr__(self) -> str:
        return repr(dict(self))


class LazyFrame(Frame):
    """A frame whose copies and moves gather nothing either."""

    columns: LazyColumns  # type: ignore[assignment]  # It does all that is asked of the dict.

    def __init__(
        self, like: Frame, num_rows: int, device: torch.device, entries: dict[str, Column]
    ) -> None:
        super().__init__(num_rows, device, None, like.initializers)
        self.columns = LazyColumns(entries)

    @property
    def schemes(self) -> dict[str, Scheme]:
        """The scheme of each feature."""
        origins = {name: _origin(each) for name, each in self.columns.entries.items()}
        return {k: Scheme.of(v) for k, v in origins.items() if isinstance(v, Tensor)}

    def clone(self) -> Frame:
        """A frame with the same columns, whose later changes are its own."""
        return LazyFrame(self, self.num_rows, self.device, dict(self.columns.entries))

    def mapped(self, convert: _Convert, device: torch.device) -> Frame:
        """A frame on `device`. An unread column is moved there by `convert` when it is read."""
        entries: dict[str, Column] = {
            name: _deferred_move(column, convert)
            if _is_unread(column) and device != self.device
            else convert(value_of(column))
            for name, column in self.columns.entries.items()
        }
        return LazyFrame(self, self.num_rows, device, entries)

    def take(self, ids: Tensor) -> Frame:
        """A frame of the rows `ids`. Only the columns that are unread stay so."""
        entries = dict(self.columns.entries)
        unread = _deferred_rows({k: v for k, v in entries.items() if _is_unread(v)}, ids)
        for name, column in entries.items():
            if name in unread:
                entries[name] = unread[name]
            elif not isinstance(column, LazyFeature):
                entries[name] = _rows(column, ids)
        return LazyFrame(self, ids.shape[0], self.device, entries)

    def held(self) -> Iterator[tuple[str, Tensor]]:
        """The tensors that the frame keeps alive. An unread column keeps its ids and its source."""
        for name, column in self.columns.entries.items():
            yield from ((name, tensor) for tensor in _held(column))


def rows_of(frame: Frame, ids: Column, id_name: str | None = None) -> LazyFrame:
    """The rows `ids` of a frame, on the device of the ids, which are stored under `id_name`."""
    entries = dict(columns_of(frame))
    if entries:
        entries |= _deferred_rows({k: v for k, v in entries.items() if k != id_name}, ids)
    if id_name is not None:
        entries[id_name] = ids
    index = _index_of(ids)
    return LazyFrame(frame, index.shape[0], index.device, entries)


def moved(frame: Frame, device: torch.device) -> LazyFrame:
    """A frame on `device`, to which each column is copied when it is first read."""
    entries: dict[str, Column] = {
        name: _deferred_move(each, lambda rows: rows.to(device)) for name, each in entries_of(frame)
    }
    return LazyFrame(frame, frame.num_rows, device, entries)


def columns_of(frame: Frame) -> Mapping[str, Column]:
    """The dict in which any frame holds its columns, of which some may not have been gathered."""
    columns = frame.columns
    return columns.entries if type(columns) is LazyColumns else columns


def entries_of(frame: Frame) -> Iterable[tuple[str, Column]]:
    """The columns of any frame by name, without gathering them."""
    return columns_of(frame).items()
