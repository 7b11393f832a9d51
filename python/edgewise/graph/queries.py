"""The methods of DGLGraph that ask about its structure."""

from numbers import Integral
from typing import Any

from torch import Tensor

from edgewise.base import ALL, is_all
from edgewise.errors import DGLError
from edgewise.graph.core import GraphCore
from edgewise.graph.schema import Etype
from edgewise.structure import pairs
from edgewise.structure.adjacency import Adjacency
from edgewise.structure.ids import id_bound, pair_up

_SERVED_BY = {"u": ("coo", "csr"), "v": ("coo", "csc")}


class Queries(GraphCore):
    """Neighbours, degrees and edge look-ups.

    Ids may be integers, sequences, arrays or tensors. `form` chooses between "uv" for
    (sources, destinations), "eid" for edge ids and "all" for the three.
    """

    @property
    def is_multigraph(self) -> bool:
        """Whether two edges of one type share both endpoints."""
        return any(pairs.has_parallel_edges(adjacency) for adjacency in self._adjacencies)

    def has_nodes(self, vid: Any, ntype: str | None = None) -> Any:
        """Whether each node exists: a bool for an integer, otherwise a tensor."""
        ids = self._ids(vid, None, "vid", "has_nodes")
        id_bound(ids, "vid", "has_nodes")
        found = ids < self._node_frames[self._schema.ntype_id(ntype)].num_rows
        return bool(found) if isinstance(vid, Integral) else found

    def has_edges_between(self, u: Any, v: Any, etype: Etype | None = None) -> Any:
        """Whether an edge leads from each u to its v: a bool for integers, otherwise a tensor."""
        adjacency = self._adjacency(etype)
        found = (
            pairs.first_edges(adjacency, *self._pairs(adjacency, u, v, "has_edges_between")) >= 0
        )
        return bool(found) if isinstance(u, Integral) and isinstance(v, Integral) else found

    def edge_ids(self, u: Any, v: Any, return_uv: bool = False, etype: Etype | None = None) -> Any:
        """The lowest id of an edge from each u to its v, which must exist.

        With `return_uv`, (sources, destinations, ids) of all such edges, be they none or several.
        """
        adjacency = self._adjacency(etype)
        if return_uv:
            return pairs.edges_between(adjacency, *self._pairs(adjacency, u, v, "edge_ids"))
        ids = self._ids_between(adjacency, u, v, "edge_ids")
        return int(ids) if isinstance(u, Integral) and isinstance(v, Integral) else ids

    def find_edges(self, eid: Any, etype: Etype | None = None) -> tuple[Tensor, Tensor]:
        """The sources and destinations of the given edges."""
        adjacency = self._adjacency(etype)
        adjacency.require(("coo",), "find_edges")
        return adjacency.endpoints(self._ids(eid, adjacency.num_edges, "eid", "find_edges"))

    def all_edges(
        self, form: str = "uv", order: str | None = "eid", etype: Etype | None = None
    ) -> Any:
        """Every edge of one type, ordered by "eid" or by "srcdst"."""
        type_id = self._schema.etype_id(etype)
        if form == "uv" and order == "eid":
            return self._adjacencies[type_id].coo()
        return _in_form(self._graph.edges(type_id, order), form, "edges")

    def in_edges(self, v: Any, form: str = "uv", etype: Etype | None = None) -> Any:
        """The edges that enter the given nodes, node by node."""
        return _in_form(self._incident(v, "v", etype, "in_edges"), form, "in_edges")

    def out_edges(self, u: Any, form: str = "uv", etype: Etype | None = None) -> Any:
        """The edges that leave the given nodes, node by node."""
        return _in_form(self._incident(u, "u", etype, "out_edges"), form, "out_edges")

    def predecessors(self, v: Any, etype: Etype | None = None) -> Tensor:
        """The source of each edge that enters the node."""
        return self._incident(v, "v", etype, "predecessors")[0]

    def successors(self, v: Any, etype: Etype | None = None) -> Tensor:
        """The destination of each edge that leaves the node."""
        return self._incident(v, "u", etype, "successors")[1]

    def in_degrees(self, v: Any = ALL, etype: Etype | None = None) -> Any:
        """How many edges enter each node: an int for an integer, otherwise a tensor."""
        return self._degrees(v, "v", etype, "in_degrees")

    def out_degrees(self, u: Any = ALL, etype: Etype | None = None) -> Any:
        """How many edges leave each node: an int for an integer, otherwise a tensor."""
        return self._degrees(u, "u", etype, "out_degrees")

    def _degrees(self, nodes: Any, end: str, etype: Etype | None, caller: str) -> Any:
        adjacency = self._adjacency(etype)
        adjacency.require(_SERVED_BY[end], caller)
        degrees = adjacency.degrees(end)
        if is_all(nodes):
            return degrees.clone()
        chosen = degrees.index_select(0, self._ids(nodes, degrees.shape[0], end, caller))
        return int(chosen) if isinstance(nodes, Integral) else chosen

    def _incident(
        self, nodes: Any, end: str, etype: Etype | None, caller: str
    ) -> tuple[Tensor, Tensor, Tensor]:
        adjacency = self._adjacency(etype)
        adjacency.require(_SERVED_BY[end], caller)
        count = adjacency.num_src if end == "u" else adjacency.num_dst
        return adjacency.incident(self._ids(nodes, count, end, caller), end)

    def _pairs(self, adjacency: Adjacency, u: Any, v: Any, caller: str) -> tuple[Tensor, Tensor]:
        src = self._ids(u, adjacency.num_src, "u", caller)
        return pair_up(src, self._ids(v, adjacency.num_dst, "v", caller), caller)

    def _ids_between(self, adjacency: Adjacency, u: Any, v: Any, caller: str) -> Tensor:
        src, dst = self._pairs(adjacency, u, v, caller)
        ids = pairs.first_edges(adjacency, src, dst)
        if ids.numel() and int(ids.min()) < 0:
            at = ids.argmin()
            raise DGLError(f"{caller}: an edge from {src[at]} to {dst[at]} does not exist.")
        return ids

    def _select_nodes(self, nodes: Any, type_id: int, caller: str) -> Tensor | None:
        """The ids of the nodes that a user chose, or None for all."""
        if is_all(nodes):
            return None
        return self._ids(nodes, self._node_frames[type_id].num_rows, "nodes", caller)

    def _select_edges(self, edges: Any, type_id: int, caller: str) -> Tensor | None:
        """The ids of the edges that a user chose by id or as a tuple (u, v), or None for all."""
        if is_all(edges):
            return None
        adjacency = self._adjacencies[type_id]
        if isinstance(edges, tuple) and len(edges) == 2:
            return self._ids_between(adjacency, edges[0], edges[1], caller)
        return self._ids(edges, adjacency.num_edges, "edges", caller)


def _in_form(edges: tuple[Tensor, Tensor, Tensor], form: str, caller: str) -> Any:
    if form == "uv":
        return edges[:2]
    if form == "eid":
        return edges[2]
    if form == "all":
        return edges
    raise DGLError(f"{caller}: form must be 'uv', 'eid' or 'all', not {form!r}.")
