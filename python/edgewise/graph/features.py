"""The methods of DGLGraph that reach features."""

from __future__ import annotations

from contextlib import ContextDecorator
from typing import TYPE_CHECKING, Any

from edgewise.graph.core import GraphCore
from edgewise.graph.data_views import DataView, TypedDataView, data_view
from edgewise.graph.element_views import EdgeView, NodeView
from edgewise.graph.frame import Initializer, Scheme
from edgewise.graph.queries import Queries
from edgewise.graph.schema import Etype

if TYPE_CHECKING:
    from typing_extensions import Self


class Features(Queries):
    """Feature views, scopes and initializers."""

    @property
    def ndata(self) -> Any:
        """Node features by name: tensors, or dicts by type if there are several node types."""
        if len(self._node_frames) == 1:
            return DataView(self, False, 0)
        return TypedDataView(self, False, self._schema.node_ids)

    @property
    def srcdata(self) -> Any:
        """Like `ndata`, for the source node types."""
        return data_view(self, False, self._schema.src_ids)

    @property
    def dstdata(self) -> Any:
        """Like `ndata`, for the destination node types."""
        return data_view(self, False, self._schema.dst_ids)

    @property
    def edata(self) -> Any:
        """Edge features by name: tensors, or dicts by canonical type if there are several."""
        if len(self._edge_frames) == 1:
            return DataView(self, True, 0)
        return TypedDataView(self, True, self._schema.edge_ids)

    @property
    def nodes(self) -> NodeView:
        """`g.nodes(ntype)` gives node ids, and `g.nodes[ntype].data` their features."""
        return NodeView(self)

    @property
    def srcnodes(self) -> NodeView:
        """Like `nodes`, for the source node types."""
        return NodeView(self, "src")

    @property
    def dstnodes(self) -> NodeView:
        """Like `nodes`, for the destination node types."""
        return NodeView(self, "dst")

    @property
    def edges(self) -> EdgeView:
        """`g.edges(...)` is `all_edges`, and `g.edges[etype].data` gives edge features."""
        return EdgeView(self)

    def node_attr_schemes(self, ntype: str | None = None) -> dict[str, Scheme]:
        """The row shape and dtype of each node feature."""
        return self._node_frames[self._schema.ntype_id(ntype)].schemes

    def edge_attr_schemes(self, etype: Etype | None = None) -> dict[str, Scheme]:
        """The row shape and dtype of each edge feature."""
        return self._edge_frames[self._schema.etype_id(etype)].schemes

    def set_n_initializer(
        self, initializer: Initializer, field: str | None = None, ntype: str | None = None
    ) -> None:
        """Fill unset node rows from `initializer(shape, dtype, device, id_range)`, not with 0."""
        self._node_frames[self._schema.ntype_id(ntype)].set_initializer(initializer, field)

    def set_e_initializer(
        self, initializer: Initializer, field: str | None = None, etype: Etype | None = None
    ) -> None:
        """Fill unset edge rows from `initializer(shape, dtype, device, id_range)`, not with 0."""
        self._edge_frames[self._schema.etype_id(etype)].set_initializer(initializer, field)

    def local_var(self) -> Self:
        """A graph with the same tensors, on which setting features leaves this one as it is."""
        twin = self.__copy__()
        _detach_frames(twin)
        return twin

    def clone(self) -> Self:
        """A copy to mutate on its own. Tensors are shared; `copy.deepcopy` copies them too."""
        return self.local_var()

    def local_scope(self) -> LocalScope:
        """A context at whose end the features are those of its start, in-place writes aside."""
        return LocalScope(self)


class LocalScope(ContextDecorator):
    """Gives a graph frames of its own for a while."""

    def __init__(self, graph: GraphCore) -> None:
        self._graph = graph
        self._saved: list[tuple[Any, ...]] = []

    def __enter__(self) -> None:
        g = self._graph
        partitions = (g._node_partitions, g._edge_partitions)
        self._saved.append((g._node_frames, g._edge_frames, g._adjacencies, partitions))
        _detach_frames(g)

    def __exit__(self, *exception: object) -> None:
        g = self._graph
        g._node_frames, g._edge_frames, adjacencies, partitions = self._saved.pop()
        if g._adjacencies is not adjacencies:  # the old features fit only the old structure
            g._adjacencies = adjacencies
            g._node_partitions, g._edge_partitions = partitions


def _detach_frames(graph: GraphCore) -> None:
    graph._node_frames = [frame.clone() for frame in graph._node_frames]
    graph._edge_frames = [frame.clone() for frame in graph._edge_frames]
