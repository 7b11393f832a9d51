"""What user-defined message, reduce and apply functions receive."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import cast

from torch import Tensor

from edgewise._kernels.refusals import as_length
from edgewise.base import All, is_all
from edgewise.features.frame import Frame
from edgewise.features.mappings import FeatureMapping
from edgewise.function.builtin import MessageFunction, ReduceFunction
from edgewise.fusion.deferred import gather
from edgewise.fusion.expression import Term
from edgewise.fusion.lookups import Marks
from edgewise.fusion.stand_in import stored
from edgewise.fusion.switch import is_worth_deferring
from edgewise.structure.relation import Relation
from edgewise.structure.schema import CanonicalEtype
from edgewise.structure.topology import Graph, topology_of


class Rows(FeatureMapping[str, Tensor]):
    """Some rows of each feature, gathered when first read. Writes stay in this object."""

    def __init__(self, source: Mapping[str, Tensor], ids: Tensor) -> None:
        self._source = source
        self._ids = ids
        names = source.columns if type(source) is Frame else source
        self._rows: dict[str, Tensor | None] = dict.fromkeys(list(names))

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


class EndRows(Rows):
    """The features of each edge's source (`side` "u") or destination ("v"), deferred if large."""

    def __init__(
        self,
        source: Mapping[str, Tensor],
        ids: Tensor,
        relation: Relation,
        side: str,
        marks: Marks | None,
    ) -> None:
        Rows.__init__(self, source, ids)
        self._relation = relation
        self._side = side
        self._marks = marks

    def _gather(self, name: str) -> Tensor:
        rows = self._source[name]
        if type(rows) is not Tensor:
            rows = stored(rows, "a gather")
        if is_worth_deferring(self._relation, rows, self._side):
            return gather(self._relation, rows, self._side)
        gathered = rows.index_select(0, self._ids)
        if self._marks is not None:
            self._marks.add(gathered, Term(self._side, rows))
        return gathered


class EdgeBatch:
    """Some edges of one type, with one row of each feature per edge.

    A message function gets one from `update_all` or `apply_edges`, and reads its `src`, `dst` and
    `data`.

    Args:
        graph: The graph that the edges are in.
        eid: Their ids, or `dgl.ALL`.
        etype: Their type, as (source type, name, destination type).
        src_data: The features of their sources, with a row for each edge.
        edge_data: Their own features.
        dst_data: The features of their destinations, with a row for each edge.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0])
    >>> g.apply_edges(lambda edges: {"step": edges.dst["x"] - edges.src["x"]})
    >>> g.edata["step"]
    tensor([1., 1., 2.])
    """

    def __init__(
        self,
        graph: Graph,
        eid: Tensor | All,
        etype: CanonicalEtype,
        src_data: MutableMapping[str, Tensor],
        edge_data: MutableMapping[str, Tensor],
        dst_data: MutableMapping[str, Tensor],
    ) -> None:
        self._graph = graph
        self._eid = eid
        self._etype = etype
        self._src_data = src_data
        self._edge_data = edge_data
        self._dst_data = dst_data

    @property
    def src(self) -> MutableMapping[str, Tensor]:
        """The features of each edge's source node."""
        return self._src_data

    @property
    def dst(self) -> MutableMapping[str, Tensor]:
        """The features of each edge's destination node."""
        return self._dst_data

    @property
    def data(self) -> MutableMapping[str, Tensor]:
        """The features of the edges."""
        return self._edge_data

    @property
    def canonical_etype(self) -> CanonicalEtype:
        """The type of the edges."""
        return self._etype

    def edges(self) -> tuple[Tensor, Tensor, Tensor]:
        """The sources, destinations and ids of the edges."""
        relation = topology_of(self._graph).relation(self._etype)
        if is_all(self._eid):
            src, dst = relation.coo()
            return src, dst, relation.all_edge_ids()
        return *relation.endpoints(self._eid), self._eid

    def batch_size(self) -> int:
        """The number of edges."""
        if is_all(self._eid):
            return topology_of(self._graph).relation(self._etype).num_edges
        return self._eid.shape[0]

    def __len__(self) -> int:
        return as_length(self.batch_size(), self)


class NodeBatch:
    """Some nodes of one type. In a reduce function they all have the same number of messages.

    A reduce function gets one from `update_all`, and reads its `mailbox` and `data`.

    Args:
        graph: The graph that the nodes are in.
        nodes: Their ids.
        ntype: Their type.
        data: Their features.
        msgs: Their messages, each as (nodes, messages of a node, ...). By default there are none,
            as in `apply_nodes`.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0])
    >>> g.update_all(fn.copy_u("x", "m"), lambda nodes: {"y": nodes.mailbox["m"].sum(1)})
    >>> g.ndata["y"]
    tensor([0., 1., 2., 2.])
    """

    def __init__(
        self,
        graph: Graph,
        nodes: Tensor,
        ntype: str,
        data: MutableMapping[str, Tensor],
        msgs: MutableMapping[str, Tensor] | None = None,
    ) -> None:
        self._graph = graph
        self._nodes = nodes
        self._ntype = ntype
        self._data = data
        self._msgs = msgs

    @property
    def data(self) -> MutableMapping[str, Tensor]:
        """The features of the nodes."""
        return self._data

    @property
    def mailbox(self) -> MutableMapping[str, Tensor]:
        """The messages by name, each of shape (nodes, messages, ...), in the order of edges."""
        return cast(MutableMapping[str, Tensor], self._msgs)  # None outside a reduce function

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

    def __len__(self) -> int:
        return as_length(self.batch_size(), self)


NodeFunction = Callable[[NodeBatch], Mapping[str, Tensor]]
"""A user's function that gives tensors with one row for each node."""
Message = MessageFunction | Callable[[EdgeBatch], Mapping[str, Tensor]]
"""A built-in message, or a user's function that gives tensors with one row for each edge."""
Reduce = ReduceFunction | NodeFunction
"""A built-in reducer, or a user's function of the mailbox."""
