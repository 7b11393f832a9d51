"""The methods of DGLGraph that add and remove nodes and edges."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor

from edgewise.base import EID, NID
from edgewise.graph.core import GraphCore
from edgewise.graph.frame import Frame
from edgewise.graph.partition import Partition
from edgewise.graph.schema import Etype
from edgewise.structure.adjacency import Adjacency
from edgewise.structure.ids import as_count, check_fits, id_bound, pair_up
from edgewise.structure.ranges import complement

T = TypeVar("T")


class Mutation(GraphCore):
    """Changes of structure. Each builds a draft, then adopts it: a failure changes nothing."""

    def add_nodes(
        self, num: int, data: Mapping[str, Tensor] | None = None, ntype: str | None = None
    ) -> None:
        """Append `num` nodes with the features `data`. In a batch they join the last graph."""
        draft = self.__copy__()
        count = as_count(num, "num", "add_nodes")
        draft._append_nodes(self._schema.ntype_id(ntype), count, data or {}, "add_nodes")
        self._adopt(draft)

    def add_edges(
        self, u: Any, v: Any, data: Mapping[str, Tensor] | None = None, etype: Etype | None = None
    ) -> None:
        """Append edges from `u` to `v` with the features `data`, and any nodes that they need.

        In a batch an edge joins the graph of its endpoints; one between two graphs ends the batch.
        """
        caller = "add_edges"
        type_id = self._schema.etype_id(etype)
        src, dst = pair_up(self._ids(u, None, "u", caller), self._ids(v, None, "v", caller), caller)
        draft = self.__copy__()
        for node_type, ids, name in zip(self._schema.ends[type_id], (src, dst), "uv", strict=True):
            missing = id_bound(ids, name, caller) - draft._node_frames[node_type].num_rows
            if missing > 0:
                draft._append_nodes(node_type, missing, {}, caller)
        draft._append_edges(type_id, src, dst, data or {})
        self._adopt(draft)

    def remove_edges(self, eids: Any, etype: Etype | None = None, store_ids: bool = False) -> None:
        """Remove edges and renumber the rest. `store_ids` keeps the old ids in `EID`."""
        type_id = self._schema.etype_id(etype)
        count = self._adjacencies[type_id].num_edges
        kept = complement(self._ids(eids, count, "eids", "remove_edges"), count)
        draft = self.__copy__()
        if store_ids:
            draft._edge_frames = self._numbered(self._edge_frames, EID)
        draft._keep_edges(type_id, kept, *self._adjacencies[type_id].endpoints(kept))
        self._adopt(draft)

    def remove_nodes(self, nids: Any, ntype: str | None = None, store_ids: bool = False) -> None:
        """Remove nodes with their edges, and renumber the other edges in order of their sources.

        `store_ids` keeps the old ids in `NID` and `EID`.
        """
        node_type = self._schema.ntype_id(ntype)
        count = self._node_frames[node_type].num_rows
        kept = complement(self._ids(nids, count, "nids", "remove_nodes"), count)
        draft = self.__copy__()
        if store_ids:
            draft._node_frames = self._numbered(self._node_frames, NID)
            draft._edge_frames = self._numbered(self._edge_frames, EID)
        if kept.shape[0] < count:
            draft._keep_nodes(node_type, kept)
        self._adopt(draft)

    def _numbered(self, frames: list[Frame], name: str) -> list[Frame]:
        numbered = [frame.clone() for frame in frames]
        for frame in numbered:
            frame[name] = self._arange(frame.num_rows)
        return numbered

    def _adopt(self, draft: GraphCore) -> None:
        self.__dict__.update(draft.__dict__)

    def _append_nodes(
        self, node_type: int, count: int, data: Mapping[str, Tensor], caller: str
    ) -> None:
        old = self._node_frames[node_type]
        check_fits(old.num_rows + count, self.idtype, "nodes", caller)
        self._node_frames = _replaced(self._node_frames, node_type, old.extended(count, data))
        for type_id, ends in enumerate(self._schema.ends):
            if node_type in ends:
                self._set_edges(type_id, *self._adjacencies[type_id].coo())
        if node_type in self._node_partitions:
            partition = self._node_partitions[node_type]
            last = partition.counts.new_full((count,), partition.counts.shape[0] - 1)
            self._node_partitions = {**self._node_partitions, node_type: partition.extended(last)}

    def _append_edges(
        self, type_id: int, src: Tensor, dst: Tensor, data: Mapping[str, Tensor]
    ) -> None:
        old = self._edge_frames[type_id]
        check_fits(old.num_rows + src.shape[0], self.idtype, "edges", "add_edges")
        self._edge_frames = _replaced(self._edge_frames, type_id, old.extended(src.shape[0], data))
        old_src, old_dst = self._adjacencies[type_id].coo()
        self._set_edges(type_id, torch.cat([old_src, src]), torch.cat([old_dst, dst]))
        if self._node_partitions or self._edge_partitions:
            self._extend_batch(type_id, src, dst)

    def _extend_batch(self, type_id: int, src: Tensor, dst: Tensor) -> None:
        senders, receivers = (self._node_partitions.get(i) for i in self._schema.ends[type_id])
        if senders is not None and receivers is not None:
            owners = senders.owners().index_select(0, src)
            if owners.equal(receivers.owners().index_select(0, dst)):
                edges = self._edge_partitions.get(type_id)
                if edges is None:
                    return
                if edges.counts.shape == senders.counts.shape:
                    extended = edges.extended(owners)
                    self._edge_partitions = {**self._edge_partitions, type_id: extended}
                    return
        self._node_partitions, self._edge_partitions = {}, {}

    def _keep_nodes(self, node_type: int, kept: Tensor) -> None:
        old = self._node_frames[node_type]
        self._node_frames = _replaced(self._node_frames, node_type, old.take(kept))
        self._node_partitions = _taken(self._node_partitions, node_type, kept)
        nodes = [self._arange(frame.num_rows) for frame in self._node_frames]
        nodes[node_type] = kept
        for type_id, (u, v) in enumerate(self._schema.ends):
            src, dst, ids = self._adjacencies[type_id].between(nodes[u], nodes[v])
            self._keep_edges(type_id, ids, src, dst)

    def _keep_edges(self, type_id: int, kept: Tensor, src: Tensor, dst: Tensor) -> None:
        frame = self._edge_frames[type_id].take(kept)
        self._edge_frames = _replaced(self._edge_frames, type_id, frame)
        self._edge_partitions = _taken(self._edge_partitions, type_id, kept)
        self._set_edges(type_id, src, dst)

    def _set_edges(self, type_id: int, src: Tensor, dst: Tensor) -> None:
        num_src, num_dst = (self._node_frames[i].num_rows for i in self._schema.ends[type_id])
        allowed = self._adjacencies[type_id].allowed
        adjacency = Adjacency.from_edges(src, dst, num_src, num_dst, allowed)
        self._adjacencies = _replaced(self._adjacencies, type_id, adjacency)


def _replaced(items: list[T], position: int, item: T) -> list[T]:
    return [*items[:position], item, *items[position + 1 :]]


def _taken(partitions: dict[int, Partition], type_id: int, kept: Tensor) -> dict[int, Partition]:
    if type_id not in partitions:
        return partitions
    return {**partitions, type_id: partitions[type_id].take(kept)}
