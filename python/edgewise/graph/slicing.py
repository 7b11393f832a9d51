"""Indexing a DGLGraph by edge type."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from edgewise.base import NTYPE
from edgewise.errors import DGLError
from edgewise.graph.core import GraphCore
from edgewise.graph.frame import Frame
from edgewise.graph.schema import Schema
from edgewise.graph.stacking import combine_frames, label_rows, stack_batch, stack_relations

if TYPE_CHECKING:
    from typing_extensions import Self


class Slicing(GraphCore):
    """`g[etype]` and `g[srctype, etype, dsttype]`."""

    def __getitem__(self, key: Any) -> Self:
        """The graph of one relation, which shares its features with this graph.

        Any part of the triple may be `:`. Several matching relations become one, with copies of
        the features they have in common, and their old ids and types in `NID` and `NTYPE`.
        """
        pattern = key if isinstance(key, tuple) else (slice(None), key, slice(None))
        if len(pattern) != 3 or not all(
            isinstance(part, str) or _is_full(part) for part in pattern
        ):
            raise DGLError(
                f"Invalid key {key!r}. Index a graph with an edge type, or with "
                "[source type, edge type, destination type], where any part may be ':'."
            )
        u, name, v = [part if isinstance(part, str) else None for part in pattern]
        matches = [
            i
            for i, etype in enumerate(self._schema.canonical_etypes)
            if u in (None, etype[0]) and name in (None, etype[1]) and v in (None, etype[2])
        ]
        if not matches:
            raise DGLError(
                f"Edge type {key!r} does not exist. The graph has {self.canonical_etypes}."
            )
        return self._one_relation(matches[0]) if len(matches) == 1 else self._flattened(matches)

    __iter__ = None  # otherwise Python would iterate by indexing

    def _one_relation(self, type_id: int) -> Self:
        u, v = self._schema.ends[type_id]
        node_types = [u] if u == v else [u, v]
        schema = Schema(
            [self._schema.ntypes[i] for i in node_types],
            [self._schema.canonical_etypes[type_id]],
            1 if self._schema.is_block else None,
        )
        part = self.__copy__()._fill(
            schema,
            [self._adjacencies[type_id]],
            [self._node_frames[i] for i in node_types],
            [self._edge_frames[type_id]],
        )
        nodes, edges = self._node_partitions, self._edge_partitions
        part._node_partitions = {new: nodes[i] for new, i in enumerate(node_types) if i in nodes}
        part._edge_partitions = {0: edges[type_id]} if type_id in edges else {}
        return part

    def _flattened(self, type_ids: list[int]) -> Self:
        schema = self._schema
        src_types, dst_types = (sorted({schema.ends[i][end] for i in type_ids}) for end in (0, 1))
        groups = [src_types] if src_types == dst_types else [src_types, dst_types]
        ntypes = ["+".join(sorted(schema.ntypes[i] for i in group)) for group in groups]
        name = "+".join(sorted(schema.canonical_etypes[i][1] for i in type_ids))
        flat = self.__copy__()._fill(
            Schema(ntypes, [(ntypes[0], name, ntypes[-1])], 1 if schema.is_block else None),
            [stack_relations(self, type_ids, src_types, dst_types, "g[...]")],
            [_combined(self._node_frames, group, torch.int64) for group in groups],
            [_combined(self._edge_frames, type_ids, self.idtype)],
        )
        stack_batch(self, flat, groups, type_ids)
        return flat


def _combined(frames: list[Frame], type_ids: list[int], idtype: torch.dtype) -> Frame:
    combined = combine_frames(frames, type_ids)
    label_rows(combined, frames, type_ids, idtype)
    combined[NTYPE] = combined[NTYPE].to(idtype)
    return combined


def _is_full(part: Any) -> bool:
    return isinstance(part, slice) and part == slice(None)
