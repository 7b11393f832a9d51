"""Adds and removes nodes and edges. Each change works on a draft, so a failure changes nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from edgewise._kernels.concatenate import interleave_runs
from edgewise._kernels.refusals import forbid_tracing
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.sizes import is_certain
from edgewise._kernels.torch_private import is_exporting
from edgewise.base import EID, NID
from edgewise.features.frame import Frame, Scheme
from edgewise.graph.parts import cloned, set_parts
from edgewise.structure.ids import Ids, as_count, check_fits, id_bound, pair_up
from edgewise.structure.membership import Membership
from edgewise.structure.ranges import complement
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Etype
from edgewise.structure.topology import Topology

if TYPE_CHECKING:
    from edgewise.graph.dglgraph import DGLGraph


def add_nodes(g: DGLGraph, num: int, data: Mapping[str, Tensor], ntype: str | None) -> None:
    """See `DGLGraph.add_nodes`."""
    draft, count = _Draft(g), as_count(num, "num", "add_nodes")
    draft.append_nodes(g._graph.schema.ntype_id(ntype), count, data, "add_nodes")
    draft.commit(g)


def add_edges(g: DGLGraph, u: Ids, v: Ids, data: Mapping[str, Tensor], etype: Etype | None) -> None:
    """See `DGLGraph.add_edges`."""
    caller, topology, draft = "add_edges", g._graph, _Draft(g)
    type_id = topology.schema.etype_id(etype)
    ends = topology.ids(u, None, "u", caller), topology.ids(v, None, "v", caller)
    src, dst = pair_up(*ends, caller)
    if topology.node_members and topology.batch_size > 1:
        forbid_tracing("On a batch, make the new graph with dgl.graph and set its batch sizes.")
    for node_type, ids, name in zip(topology.schema.ends[type_id], (src, dst), "uv", strict=True):
        if is_exporting():
            break  # The program adds no nodes, and refuses the ids of missing ones when it runs.
        missing = id_bound(ids, name, caller) - draft.node_frames[node_type].num_rows
        if missing > 0:
            draft.append_nodes(node_type, missing, {}, caller)
    draft.append_edges(type_id, src, dst, data)
    draft.extend_batch(type_id, src, dst)
    draft.commit(g)


def insert_edges(
    g: DGLGraph,
    type_id: int,
    ends: tuple[Tensor, Tensor],
    data: Mapping[str, Tensor],
    members: Membership | None = None,
) -> None:
    """Add edges whose ids are ours to choose: in a batch, each follows those of its own graph.

    Args:
        g: The graph, which is changed.
        type_id: The edge type's id.
        ends: (sources, destinations), which are trusted to exist.
        data: Features of the new edges by name.
        members: The graph of each new edge, if that is known. It saves looking them up.
    """
    draft = _Draft(g)
    old = draft.edge_members.get(type_id)
    if old is not None and members is not None and _can_merge(old, members):
        draft.merge_edges(type_id, *ends, data, members)
    else:
        draft.append_edges(type_id, *ends, data)
        draft.extend_batch(type_id, *ends)
        new = draft.edge_members.get(type_id)
        if new is not None and (order := new.order()) is not None:
            draft.reorder_edges(type_id, new.in_runs(), order)
    draft.commit(g)


def remove_edges(g: DGLGraph, eids: Ids, etype: Etype | None, store_ids: bool) -> None:
    """See `DGLGraph.remove_edges`."""
    topology, draft = g._graph, _Draft(g)
    type_id = topology.schema.etype_id(etype)
    relation = topology.relations[type_id]
    removed = topology.ids(eids, relation.num_edges, "eids", "remove_edges")
    kept = complement(removed, relation.num_edges)
    if store_ids:
        draft.edge_frames = _numbered(topology, g._edge_frames, EID)
    draft.keep_edges(type_id, kept, *relation.endpoints(kept))
    draft.commit(g)


def remove_nodes(g: DGLGraph, nids: Ids, ntype: str | None, store_ids: bool) -> None:
    """See `DGLGraph.remove_nodes`."""
    topology, draft = g._graph, _Draft(g)
    node_type = topology.schema.ntype_id(ntype)
    count = topology.node_counts[node_type]
    kept = complement(topology.ids(nids, count, "nids", "remove_nodes"), count)
    if store_ids:
        draft.node_frames = _numbered(topology, g._node_frames, NID)
        draft.edge_frames = _numbered(topology, g._edge_frames, EID)
    forbid_tracing()
    if kept.shape[0] < count:
        draft.keep_nodes(node_type, kept)
    draft.commit(g)


class _Draft:
    """The parts of a graph, in lists and dicts of their own."""

    def __init__(self, g: DGLGraph) -> None:
        self.old = g._graph
        self.relations = list(self.old.relations)
        self.node_members = dict(self.old.node_members)
        self.edge_members = dict(self.old.edge_members)
        self.node_frames = list(g._node_frames)
        self.edge_frames = list(g._edge_frames)

    def commit(self, g: DGLGraph) -> None:
        counts = [frame.num_rows for frame in self.node_frames]
        topology = Topology(self.old.schema, counts, self.relations)
        batch = topology.with_members(self.node_members, self.edge_members)
        set_parts(g, batch, self.node_frames, self.edge_frames)

    def append_nodes(
        self, node_type: int, count: int, data: Mapping[str, Tensor], caller: str
    ) -> None:
        frame = self.node_frames[node_type]
        check_fits(frame.num_rows + count, self.old.idtype, "nodes", caller)
        self.node_frames[node_type] = frame.extended(count, data)
        for type_id, ends in enumerate(self.old.schema.ends):
            if node_type in ends:
                self._set_edges(type_id, *self.relations[type_id].coo())
        if (members := self.node_members.get(node_type)) is not None:
            self.node_members[node_type] = members.grown(count)

    def append_edges(
        self, type_id: int, src: Tensor, dst: Tensor, data: Mapping[str, Tensor]
    ) -> None:
        frame = self.edge_frames[type_id]
        check_fits(frame.num_rows + src.shape[0], self.old.idtype, "edges", "add_edges")
        self.edge_frames[type_id] = frame.extended(src.shape[0], data)
        old_src, old_dst = self.relations[type_id].coo()
        self._set_edges(type_id, torch.cat([old_src, src]), torch.cat([old_dst, dst]))

    def merge_edges(
        self, type_id: int, src: Tensor, dst: Tensor, data: Mapping[str, Tensor], new: Membership
    ) -> None:
        """Put each new edge after the old ones of its graph. Both must lie in runs."""
        old, frame = self.edge_members[type_id], self.edge_frames[type_id]
        total = old.total + new.total
        check_fits(total, self.old.idtype, "edges", "add_edges")

        def merge(old_rows: Tensor, new_rows: Tensor) -> Tensor:
            return interleave_runs(old_rows, old.counts, new_rows, new.counts)

        if frame.schemes == {name: Scheme.of(rows) for name, rows in data.items()}:
            halves = {name: (rows, data[name]) for name, rows in frame.items()}
        else:  # Initializers fill in what is missing, at the price of one more copy.
            joined, cut = frame.extended(new.total, data), old.total
            halves = {name: (rows[:cut], rows[cut:]) for name, rows in joined.held()}
        columns = {name: merge(*both) for name, both in halves.items()}
        self.edge_frames[type_id] = Frame(total, frame.device, columns, frame.initializers)
        self.edge_members[type_id] = Membership(old.counts + new.counts, total)
        old_src, old_dst = self.relations[type_id].coo()
        self._set_edges(type_id, merge(old_src, src), merge(old_dst, dst))

    def reorder_edges(self, type_id: int, members: Membership, order: Tensor) -> None:
        self.edge_frames[type_id] = self.edge_frames[type_id].take(order)
        self.edge_members[type_id] = members
        self._set_edges(type_id, *self.relations[type_id].endpoints(order))

    def keep_nodes(self, node_type: int, kept: Tensor) -> None:
        if (members := self.node_members.get(node_type)) is not None:
            kept = kept if members.scattered is None else members.grouped(kept)
            self.node_members[node_type] = members.take(kept)
        self.node_frames[node_type] = self.node_frames[node_type].take(kept)
        nodes = [self.old.arange(frame.num_rows) for frame in self.node_frames]
        nodes[node_type] = kept
        for type_id, (u, v) in enumerate(self.old.schema.ends):
            src, dst, ids = self.relations[type_id].between(nodes[u], nodes[v])
            self.keep_edges(type_id, ids, src, dst)

    def keep_edges(self, type_id: int, kept: Tensor, src: Tensor, dst: Tensor) -> None:
        self.edge_frames[type_id] = self.edge_frames[type_id].take(kept)
        self._set_edges(type_id, src, dst)
        if (old := self.edge_members.get(type_id)) is None:
            return
        members, order = old.take_in_order(kept), None
        if members is None:
            owners = gather_rows(old.owners(), kept)
            members, order = Membership.grouped_by(owners, old.counts.shape[0])
        self.edge_members[type_id] = members
        if order is not None:
            self.reorder_edges(type_id, members, order)

    def extend_batch(self, type_id: int, src: Tensor, dst: Tensor) -> None:
        """Give appended edges to the graphs of their ends. One between two ends the batch."""
        if is_certain(src.shape[0] == 0):
            return
        senders, receivers = (self.node_members.get(i) for i in self.old.schema.ends[type_id])
        if senders is not None and receivers is not None:
            owners = senders.owners().index_select(0, src)
            if is_exporting() or owners.equal(receivers.owners().index_select(0, dst)):
                edges = self.edge_members.get(type_id)
                if edges is None:
                    return
                if edges.counts.shape == senders.counts.shape:
                    self.edge_members[type_id] = edges.extended(owners)
                    return
        self.node_members, self.edge_members = {}, {}

    def _set_edges(self, type_id: int, src: Tensor, dst: Tensor) -> None:
        num_src, num_dst = (self.node_frames[i].num_rows for i in self.old.schema.ends[type_id])
        allowed = self.relations[type_id].allowed
        self.relations[type_id] = Relation.from_edges(src, dst, num_src, num_dst, allowed)


def _can_merge(old: Membership, new: Membership) -> bool:
    return old.scattered is None and new.scattered is None and old.counts.shape == new.counts.shape


def _numbered(topology: Topology, frames: list[Frame], name: str) -> list[Frame]:
    numbered = cloned(frames)
    for frame in numbered:
        frame[name] = topology.arange(frame.num_rows)
    return numbered
