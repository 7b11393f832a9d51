"""The dict-like objects behind `g.ndata`, `g.edata`, `g.srcdata` and `g.dstdata`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, ValuesView
from typing import TYPE_CHECKING, Any

from torch import Tensor

from edgewise._kernels.torch_private import is_dynamo_tracing
from edgewise.base import NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, check_feature
from edgewise.features.mappings import FeatureMapping
from edgewise.fusion.input_nodes import followed_ids

if TYPE_CHECKING:
    from edgewise.graph.dglgraph import DGLGraph


class FeatureView(FeatureMapping[str, Tensor]):
    """Features by name.

    It is typed for a graph of one type. With several, each value is really a dict from type to
    tensor, and `g.nodes[ntype].data` is the way that a type checker can follow.
    """

    if TYPE_CHECKING:

        def __getitem__(self, name: str) -> Tensor: ...
        def __setitem__(self, name: str, value: Tensor | Mapping[Any, Tensor]) -> None: ...
        def __delitem__(self, name: str) -> None: ...
        def __iter__(self) -> Iterator[str]: ...
        def __len__(self) -> int: ...

    def values(self) -> ValuesView[Tensor]:
        """The features, as a dict's `values` gives them."""
        if is_dynamo_tracing():  # Up to torch 2.12 it fails to unpack any other view with `*`.
            return {name: self[name] for name in self}.values()
        return super().values()


class DataView(FeatureView):
    """The features of one type, or of its rows `ids`.

    The frame is looked up on each use, so a view follows `local_scope` and mutation.
    """

    def __init__(
        self, graph: DGLGraph, of_edges: bool, type_id: int, ids: Tensor | None = None
    ) -> None:
        self._graph = graph
        self._of_edges = of_edges
        self._type_id = type_id
        self._ids = ids

    def _frame(self) -> Frame:
        frames = self._graph._edge_frames if self._of_edges else self._graph._node_frames
        return frames[self._type_id]

    def __getitem__(self, name: str) -> Tensor:
        value = self._frame()[name]
        if self._ids is not None:
            return value.index_select(0, self._ids)
        return followed_ids(value) if name == NID and self._graph.is_block else value

    def __setitem__(self, name: str, value: Any) -> None:
        self._frame().assign({name: value}, self._ids)

    def __delitem__(self, name: str) -> None:
        if self._ids is not None:
            raise DGLError(f"Feature {name!r} can only be removed from all nodes or edges.")
        del self._frame()[name]

    def __contains__(self, name: object) -> bool:
        return name in self._frame().columns

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._frame().columns))

    def __len__(self) -> int:
        return len(self._frame().columns)

    def __repr__(self) -> str:
        return repr(dict(self))

    def get(self, name: str, default: Any = None) -> Any:
        """The feature, or `default` if there is none of that name."""
        return self[name] if name in self._frame().columns else default

    def pop(self, name: str, *default: Any) -> Any:
        """Remove a feature and return it, or return the default if there is none."""
        if default and name not in self:
            return default[0]
        value = self[name]
        self.__delitem__(name)
        return value

    def update(self, other: Any = (), /, **more: Tensor) -> None:
        """Set several features. Nothing changes if one of them is refused."""
        data = {name: other[name] for name in other} if isinstance(other, Mapping) else dict(other)
        self._frame().assign({**data, **more}, self._ids)


class TypedDataView(FeatureView):
    """The features of several types. Each value is a dict from type to tensor."""

    def __init__(self, graph: DGLGraph, of_edges: bool, type_ids: Mapping[Any, int]) -> None:
        self._graph = graph
        self._of_edges = of_edges
        self._type_ids = type_ids

    def _frames(self) -> dict[Any, Frame]:
        frames = self._graph._edge_frames if self._of_edges else self._graph._node_frames
        return {key: frames[i] for key, i in self._type_ids.items()}

    def __getitem__(self, name: str) -> dict[Any, Tensor]:  # type: ignore[override]
        frames = self._frames().items()
        values = {key: frame.columns[name] for key, frame in frames if name in frame.columns}
        if name == NID and self._graph.is_block:
            return {key: followed_ids(ids) for key, ids in values.items()}
        return values

    def __setitem__(self, name: str, values: Tensor | Mapping[Any, Tensor]) -> None:
        self.update({name: values})

    def __delitem__(self, name: str) -> None:
        for frame in self._frames().values():
            frame.columns.pop(name, None)

    def __contains__(self, name: object) -> bool:
        return any(name in frame.columns for frame in self._frames().values())

    def __iter__(self) -> Iterator[str]:
        return iter({name: None for frame in self._frames().values() for name in frame.columns})

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr(dict(self))

    def get(self, name: str, default: Any = None) -> Any:
        """The feature by type; if no type has it, `default` or else an empty dict."""
        return self[name] if default is None or name in self else default

    def pop(self, name: str, default: Any = None) -> Any:
        """Remove a feature from every type, and return what `get` would have."""
        values = self.get(name, default)
        self.__delitem__(name)
        return values

    def update(self, other: Any = (), /, **more: object) -> None:
        """Set several features. Nothing changes if one of them is refused."""
        data = {name: other[name] for name in other} if isinstance(other, Mapping) else dict(other)
        writes = []
        for name, values in {**data, **more}.items():
            if not isinstance(values, Mapping):
                raise DGLError(
                    f"This graph has several types, {list(self._type_ids)}, so feature {name!r} "
                    "must be a dict from type to tensor."
                )
            for key, value in values.items():
                frame = self._frame_of(key)
                check_feature(name, value, frame.num_rows, frame.device)
                writes.append((frame, name, value))
        for frame, name, value in writes:
            frame.columns[name] = value

    def _frame_of(self, key: Any) -> Frame:
        if self._of_edges:
            return self._graph._edge_frames[self._graph._graph.schema.etype_id(key)]
        if key not in self._type_ids:
            raise DGLError(f"Node type {key!r} does not exist among {list(self._type_ids)}.")
        return self._graph._node_frames[self._type_ids[key]]


def data_view(graph: DGLGraph, of_edges: bool, type_ids: Mapping[Any, int] | None) -> FeatureView:
    """The view of the nodes of `graph`, or `of_edges`, that suits these `type_ids`, or all."""
    if type_ids is None:
        if len(graph._edge_frames if of_edges else graph._node_frames) == 1:
            return DataView(graph, of_edges, 0)
        schema = graph._graph.schema
        return TypedDataView(graph, of_edges, schema.edge_ids if of_edges else schema.node_ids)
    if len(type_ids) == 1:
        return DataView(graph, of_edges, next(iter(type_ids.values())))
    return TypedDataView(graph, of_edges, type_ids)
