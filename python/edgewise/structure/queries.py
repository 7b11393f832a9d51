"""Answers users' questions about a topology: neighbours, degrees and edges by their ends."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.layouts import GROUPED_BY
from edgewise._kernels.refusals import forbid_tracing, must_be_traced
from edgewise.base import All, is_all
from edgewise.errors import DGLError
from edgewise.structure import pairs
from edgewise.structure.ids import ID_LIMITS, Ids, id_bound, pair_up
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Etype
from edgewise.structure.topology import Topology

Triple = tuple[Tensor, Tensor, Tensor]
"""Sources, destinations and edge ids."""
Edges = Ids | tuple[Ids, Ids] | All
"""Edges as a user chooses them: by id, as (sources, destinations), or all."""

_SERVED_BY = {"u": ("coo", "csr"), "v": ("coo", "csc")}


def has_nodes(topology: Topology, vid: Ids, ntype: str | None) -> Tensor | bool:
    """See `DGLGraph.has_nodes`."""
    ids = topology.ids(vid, None, "vid", "has_nodes")
    id_bound(ids, "vid", "has_nodes")
    found = ids < topology.node_counts[topology.schema.ntype_id(ntype)]
    return bool(found) if isinstance(vid, Integral) else found


def has_edges_between(topology: Topology, u: Ids, v: Ids, etype: Etype | None) -> Tensor | bool:
    """See `DGLGraph.has_edges_between`."""
    relation = topology.relation(etype)
    found = pairs.first_edges(relation, *_ends(topology, relation, u, v, "has_edges_between")) >= 0
    return bool(found) if _is_one_pair(u, v) else found


def edge_ids(
    topology: Topology, u: Ids, v: Ids, return_uv: bool, etype: Etype | None
) -> Tensor | int | Triple:
    """See `DGLGraph.edge_ids`."""
    relation = topology.relation(etype)
    if return_uv:
        return pairs.edges_between(relation, *_ends(topology, relation, u, v, "edge_ids"))
    ids = _ids_between(topology, relation, u, v, "edge_ids")
    return int(ids) if _is_one_pair(u, v) else ids


def find_edges(topology: Topology, eid: Ids, etype: Etype | None) -> tuple[Tensor, Tensor]:
    """See `DGLGraph.find_edges`."""
    relation = topology.relation(etype)
    relation.require(("coo",), "find_edges")
    return relation.endpoints(topology.ids(eid, relation.num_edges, "eid", "find_edges"))


def all_edges(
    topology: Topology, form: str, order: str | None, etype: Etype | None
) -> Tensor | tuple[Tensor, ...]:
    """See `DGLGraph.all_edges`."""
    type_id = topology.schema.etype_id(etype)
    if form == "uv" and order == "eid":
        return topology.relations[type_id].coo()
    return in_form(topology.edges(type_id, order), form, "edges")


def degrees(
    topology: Topology, nodes: Ids | All, end: str, etype: Etype | None, caller: str
) -> Tensor | int:
    """How many edges of the type `etype` have their `end`, "u" or "v", at each of `nodes`."""
    relation = topology.relation(etype)
    relation.require(_SERVED_BY[end], caller)
    counts = relation.degrees(end)
    if is_all(nodes):
        return counts.clone()
    if isinstance(nodes, Integral) and (node := _one_node(relation, nodes, end)) is not None:
        return int(counts[node])
    chosen = counts.index_select(0, topology.ids(nodes, counts.shape[0], end, caller))
    if not isinstance(nodes, Integral):
        return chosen
    if not relation.has_plain_ids:
        forbid_tracing("Give it a tensor of nodes.")
    return int(chosen)


def incident(topology: Topology, nodes: Ids, end: str, etype: Etype | None, caller: str) -> Triple:
    """The edges of the type `etype` whose `end`, "u" or "v", is among `nodes`, node by node."""
    relation = topology.relation(etype)
    relation.require(_SERVED_BY[end], caller)
    if (node := _one_node(relation, nodes, end)) is None:
        return relation.incident(topology.ids(nodes, relation.count(end), end, caller), end)
    stored, places = relation.span(GROUPED_BY[end], node)
    far = stored.indices[places].clone()
    if stored.edge_ids is None:
        ids = torch.arange(places.start, places.stop, dtype=far.dtype, device=far.device)
    else:
        ids = stored.edge_ids[places].clone()
    own = torch.full_like(far, node)
    return (own, far, ids) if end == "u" else (far, own, ids)


def neighbours(
    topology: Topology, nodes: Ids, end: str, etype: Etype | None, caller: str
) -> Tensor:
    """The other ends of the `incident` edges."""
    relation = topology.relation(etype)
    relation.require(_SERVED_BY[end], caller)
    if (node := _one_node(relation, nodes, end)) is None:
        ids = topology.ids(nodes, relation.count(end), end, caller)
        return relation.far_ends(GROUPED_BY[end], ids)
    stored, places = relation.span(GROUPED_BY[end], node)
    return stored.indices[places].clone()


def _one_node(relation: Relation, nodes: Ids | All, end: str) -> int | None:
    """The id, if `nodes` is a single valid one and its edges can be read on the spot.

    Programs walk graphs node by node, and making a tensor of each would cost the most.
    """
    if not (relation.is_plain(nodes) and relation.device.type == "cpu"):
        return None
    if isinstance(nodes, Tensor):
        if not (nodes.dim() == 0 and nodes.dtype in ID_LIMITS and nodes.is_cpu):
            return None
    elif not (type(nodes) is int or isinstance(nodes, np.signedinteger)):
        return None
    node = int(nodes)
    return node if 0 <= node < relation.count(end) else None


def select_nodes(topology: Topology, nodes: Ids | All, type_id: int, caller: str) -> Tensor | None:
    """The ids of the `nodes` of the type `type_id` that a user chose, or None for all."""
    if is_all(nodes):
        return None
    return topology.ids(nodes, topology.node_counts[type_id], "nodes", caller)


def select_edges(topology: Topology, edges: Edges, type_id: int, caller: str) -> Tensor | None:
    """The ids of the `edges` of the type `type_id` that a user chose, or None for all."""
    if is_all(edges):
        return None
    relation = topology.relations[type_id]
    if isinstance(edges, tuple) and len(edges) == 2:
        return _ids_between(topology, relation, edges[0], edges[1], caller)
    return topology.ids(edges, relation.num_edges, "edges", caller)


def in_form(edges: Triple, form: str, caller: str) -> Tensor | tuple[Tensor, ...]:
    """The part of `edges` that `form` names: "uv", "eid" or "all"."""
    if form == "uv":
        return edges[:2]
    if form == "eid":
        return edges[2]
    if form == "all":
        return edges
    raise DGLError(f"{caller}: form must be 'uv', 'eid' or 'all', not {form!r}.")


def _is_one_pair(u: Ids, v: Ids) -> bool:
    """Whether the answer is one of Python's numbers, which a traced program cannot compute."""
    if is_one := isinstance(u, Integral) and isinstance(v, Integral):
        forbid_tracing("Give it tensors of nodes.")
    return is_one


def _ends(topology: Topology, relation: Relation, u: Ids, v: Ids, caller: str) -> Sequence[Tensor]:
    src = topology.ids(u, relation.num_src, "u", caller)
    return pair_up(src, topology.ids(v, relation.num_dst, "v", caller), caller)


def _ids_between(topology: Topology, relation: Relation, u: Ids, v: Ids, caller: str) -> Tensor:
    src, dst = _ends(topology, relation, u, v, caller)
    ids = pairs.first_edges(relation, src, dst)
    if must_be_traced():  # Every runtime, even ONNX's, refuses an index past the end.
        ids = ids.masked_fill(ids < 0, ID_LIMITS[ids.dtype])
        return relation.all_edge_ids().index_select(0, ids)
    if ids.numel() and int(ids.min()) < 0:
        at = ids.argmin()
        raise DGLError(f"{caller}: an edge from {src[at]} to {dst[at]} does not exist.")
    return ids
