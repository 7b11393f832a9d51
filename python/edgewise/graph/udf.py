"""What user-defined message, reduce and apply functions receive."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor

from edgewise.base import is_all
from edgewise.graph.core import GraphCore
from edgewise.graph.mappings import FeatureMapping
from edgewise.graph.schema import CanonicalEtype


class Rows(FeatureMapping[str, Tensor]):
    """Some rows of each feature, gathered when first read. Writes stay in this object."""

    def __init__(self, source: Mapping[str, Tensor], ids: Tensor) -> None:
        self._source = source
        self._ids = ids
        self._rows: dict[str, Tensor | None] = dict.fromkeys(list(source))

    def _gather(self, name: str) -> Tensor:
        return self._source[name].index_select(0, self._ids)

    def __getitem__(self, name: str) -> Tensor:
        rows = self._rows.get(name)
        if rows is None:
            rows = self._rows[name] = self._gather(name)
        return rows

    def __setitem__(self, name: str, value: Tensor) -> None:
        self._rows[name] = value

    def __delitem__(self, name: str) -> None:
        del self._rows[name]

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._rows))

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return repr(dict(self))


class EdgeBatch:
    """Some edges of one type, with one row of each feature per edge."""

    def __init__(
        self,
        graph: GraphCore,
        eid: Any,
        etype: CanonicalEtype,
        src_data: Mapping[str, Tensor],
        edge_data: Mapping[str, Tensor],
        dst_data: Mapping[str, Tensor],
    ) -> None:
        self._graph = graph
        self._eid = eid
        self._etype = etype
        self._src_data = src_data
        self._edge_data = edge_data
        self._dst_data = dst_data

    @property
    def src(self) -> Any:
        """The features of each edge's source node."""
        return self._src_data

    @property
    def dst(self) -> Any:
        """The features of each edge's destination node."""
        return self._dst_data

    @property
    def data(self) -> Any:
        """The features of the edges."""
        return self._edge_data

    @property
    def canonical_etype(self) -> CanonicalEtype:
        """The type of the edges."""
        return self._etype

    def edges(self) -> tuple[Tensor, Tensor, Tensor]:
        """The sources, destinations and ids of the edges."""
        adjacency = self._graph._adjacency(self._etype)
        if is_all(self._eid):
            src, dst = adjacency.coo()
            return src, dst, adjacency.all_edge_ids()
        return *adjacency.endpoints(self._eid), self._eid

    def batch_size(self) -> int:
        """The number of edges."""
        return self._graph.num_edges(self._etype) if is_all(self._eid) else self._eid.shape[0]

    __len__ = batch_size


class NodeBatch:
    """Some nodes of one type. In a reduce function they all have the same number of messages."""

    def __init__(
        self,
        graph: GraphCore,
        nodes: Tensor,
        ntype: str,
        data: Mapping[str, Tensor],
        msgs: Mapping[str, Tensor] | None = None,
    ) -> None:
        self._graph = graph
        self._nodes = nodes
        self._ntype = ntype
        self._data = data
        self._msgs = msgs

    @property
    def data(self) -> Any:
        """The features of the nodes."""
        return self._data

    @property
    def mailbox(self) -> Any:
        """The messages by name, each of shape (nodes, messages, ...), in the order of edges."""
        return self._msgs

    @property
    def ntype(self) -> str:
        """The type of the nodes."""
        return self._ntype

    def nodes(self) -> Tensor:
        """The ids of the nodes."""
        return self._nodes

    def batch_size(self) -> int:
        """The number of nodes."""
        return self._nodes.shape[0]

    __len__ = batch_size
