"""The node and edge types of a graph, and the look-up of types by name."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from edgewise._kernels.refusals import run_uncompiled
from edgewise._kernels.torch_private import is_dynamo_tracing
from edgewise.errors import DGLError
from edgewise.structure.ids import Ids

if TYPE_CHECKING:
    import networkx

CanonicalEtype = tuple[str, str, str]
Etype = str | CanonicalEtype
NodesByType = Ids | Mapping[str, Ids]
"""Integers for the one node type, or for each in a dict."""
# The keys are of the type Etype, but mypy would then refuse a dict whose keys are all names.
EdgesByType = Ids | Mapping[Any, Ids]
"""Integers for the one edge type, or for each in a dict."""
Fanout = int | Mapping[Any, int]
"""A number of edges for every edge type, or for each in a dict."""


class Schema:
    """Type names and the node types that each relation joins. Immutable, so graphs share it.

    Types are numbered by position. A block lists its source types, then its destination types;
    one name may stand on both sides.
    """

    def __init__(
        self,
        ntypes: Sequence[str],
        canonical_etypes: Sequence[CanonicalEtype],
        num_srctypes: int | None = None,
    ) -> None:
        self.ntypes = list(ntypes)
        self.canonical_etypes = list(canonical_etypes)
        self.num_srctypes = num_srctypes
        self.is_block = num_srctypes is not None
        numbered = [(name, i) for i, name in enumerate(self.ntypes)]
        targets = {etype[2] for etype in self.canonical_etypes}
        self.is_unibipartite = self.is_block or not any(
            etype[0] in targets for etype in self.canonical_etypes
        )
        if self.is_block:
            self.src_ids = dict(numbered[:num_srctypes])
            self.dst_ids = dict(numbered[num_srctypes:])
        elif self.is_unibipartite:
            self.src_ids = {name: i for name, i in sorted(numbered) if name not in targets}
            self.dst_ids = {name: i for name, i in sorted(numbered) if name in targets}
        else:
            self.src_ids, self.dst_ids = dict(numbered), dict(numbered)
        self.node_ids = {name: self.src_ids.get(name, i) for name, i in numbered}
        self.edge_ids = {etype: i for i, etype in enumerate(self.canonical_etypes)}
        self.ends = [(self.src_ids[u], self.dst_ids[v]) for u, _, v in self.canonical_etypes]
        self.is_homogeneous = len(self.ntypes) == 1 and len(self.ends) == 1
        self.ids_by_name: dict[str, list[int]] = {}
        for i, etype in enumerate(self.canonical_etypes):
            self.ids_by_name[etype[1]] = [*self.ids_by_name.get(etype[1], []), i]

    def of_relation(self, type_id: int) -> Schema:
        """The types of one relation alone: its source type, then its destination type if other."""
        (u, v), etype = self.ends[type_id], self.canonical_etypes[type_id]
        make = _of_relation if is_dynamo_tracing() else _shared_of_relation
        return make(etype, u == v, self.is_block)

    def same_types(self, other: Schema) -> bool:
        """Whether both have the same types in the same order."""
        return self is other or (
            self.ntypes == other.ntypes
            and self.canonical_etypes == other.canonical_etypes
            and self.num_srctypes == other.num_srctypes
        )

    def ntype_id(self, ntype: str | None) -> int:
        """Look a node type up. In a block, "DST/name" picks the destination side."""
        if ntype is None:
            if len(self.ntypes) != 1:
                raise DGLError(
                    f"This graph has several node types, {self.ntypes}, so name one with ntype=."
                )
            return 0
        if isinstance(ntype, str):
            if ntype in self.node_ids:
                return self.node_ids[ntype]
            if self.is_unibipartite and ntype[:4] in ("SRC/", "DST/"):
                return self.side_id("src" if ntype[0] == "S" else "dst", ntype[4:])
        raise DGLError(f"Node type {ntype!r} does not exist. The graph has {self.ntypes}.")

    def side_id(self, side: str, ntype: str | None) -> int:
        """Look a node type up among the "src" or the "dst" types."""
        ids = self.src_ids if side == "src" else self.dst_ids
        if ntype is None:
            if len(ids) != 1:
                raise DGLError(
                    f"This graph has several {side} node types, {list(ids)}, "
                    "so name one with ntype=."
                )
            return next(iter(ids.values()))
        if not isinstance(ntype, str) or ntype not in ids:
            raise DGLError(
                f"Node type {ntype!r} does not exist among the {side} types {list(ids)}."
            )
        return ids[ntype]

    def etype_id(self, etype: Etype | None) -> int:
        """Look a relation up by its name or its (source type, name, destination type)."""
        if etype is None:
            if len(self.ends) != 1:
                raise DGLError(
                    f"This graph has several edge types, {self.canonical_etypes}, "
                    "so name one with etype=."
                )
            return 0
        if isinstance(etype, str):
            matches = self.ids_by_name.get(etype, [])
            if len(matches) > 1:
                choices = [self.canonical_etypes[i] for i in matches]
                raise DGLError(f"Edge type {etype!r} is ambiguous. Use one of {choices}.")
            if matches:
                return matches[0]
        elif isinstance(etype, tuple) and etype in self.edge_ids:
            return self.edge_ids[etype]
        raise DGLError(
            f"Edge type {etype!r} does not exist. The graph has {self.canonical_etypes}."
        )

    def node_types_at(self, end: str, type_ids: Sequence[int]) -> list[int]:
        """The node types at the `end` "u" or "v" of the edge types `type_ids`, ascending."""
        ends, side = self.ends, int(end == "v")
        return sorted({ends[i][side] for i in type_ids})

    def by_destination(self, type_ids: Sequence[int]) -> dict[int, list[int]]:
        """The edge types `type_ids`, under the node type that each leads to."""
        groups: dict[int, list[int]] = {}
        for i in type_ids:
            groups.setdefault(self.ends[i][1], []).append(i)
        return groups

    def canonical(self, etype: Etype | None) -> CanonicalEtype:
        """The (source type, name, destination type) of `etype`. A triple stays as it is."""
        return etype if isinstance(etype, tuple) else self.canonical_etypes[self.etype_id(etype)]

    def metagraph(self) -> networkx.MultiDiGraph:
        """A networkx graph with a node for each node type and an edge for each edge type."""
        run_uncompiled()
        import networkx

        types = networkx.MultiDiGraph()
        types.add_edges_from((u, v, name, {}) for u, name, v in self.canonical_etypes)
        return types


def _of_relation(etype: CanonicalEtype, has_one_type: bool, is_block: bool) -> Schema:
    return Schema(etype[:1] if has_one_type else etype[::2], [etype], 1 if is_block else None)


_shared_of_relation = functools.lru_cache(maxsize=1024)(_of_relation)

HOMOGENEOUS = Schema(["_N"], [("_N", "_E", "_N")])
