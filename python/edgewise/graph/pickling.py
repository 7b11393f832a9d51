"""The pickled form of a graph: plain containers and tensors under a version number."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.features.frame import Frame, LazyFeature, zero_initializer
from edgewise.graph.dgl_pickles import restore_from_dgl
from edgewise.graph.parts import set_parts
from edgewise.graph.stored import ORIGIN, check_idtypes, stored_relation
from edgewise.structure.batch_sizes import check_counts
from edgewise.structure.ids import check_range
from edgewise.structure.membership import Membership
from edgewise.structure.relation import Relation
from edgewise.structure.schema import HOMOGENEOUS, Schema
from edgewise.structure.topology import Topology

if TYPE_CHECKING:
    from edgewise.graph.dglgraph import DGLGraph

VERSION = 1
_PARTS = ("_graph", "_node_frames", "_edge_frames")

# From torch 2.6, torch.load makes only what is declared safe. These may stand in a graph's state.
torch.serialization.add_safe_globals([LazyFeature, zero_initializer])


def state_of(g: DGLGraph) -> dict[str, Any]:
    """What pickle, torch.save and copy.deepcopy keep of `g`, its user's attributes included."""
    topology = g._graph
    return {
        "edgewise_version": VERSION,
        "ntypes": [str(name) for name in topology.schema.ntypes],  # not numpy's kind of text
        "canonical_etypes": [tuple(map(str, etype)) for etype in topology.schema.canonical_etypes],
        "num_srctypes": topology.schema.num_srctypes,
        "relations": [_relation_state(relation) for relation in topology.relations],
        "nodes": _row_states(g._node_frames, topology.node_members),
        "edges": _row_states(g._edge_frames, topology.edge_members),
        "attributes": users_own(vars(g)),
    }


def restore(g: DGLGraph, state: object) -> None:
    """Fill the bare graph `g` from a `state` of ours, or of DGL's."""
    if not isinstance(state, dict) or state.keys().isdisjoint(("edgewise_version", "_graph")):
        raise DGLError(
            f"{ORIGIN} is corrupt, or from a DGL before 0.5. "
            "Write it there with save_graphs, whose files of any age open."
        )
    try:
        if "edgewise_version" in state:
            attributes = _restore_ours(g, state)
        else:
            is_block = any(each.__name__ == "DGLBlock" for each in type(g).__mro__)
            attributes = restore_from_dgl(g, state, is_block)
        vars(g).update(users_own(attributes))
    except DGLError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DGLError(f"{ORIGIN} is corrupt: {error!r}.") from error


def _restore_ours(g: DGLGraph, state: dict[str, Any]) -> dict[str, Any]:
    """Returns the user's attributes."""
    if (version := state["edgewise_version"]) > VERSION:
        raise DGLError(
            f"This graph was pickled in format {version}, but this Edgewise reads formats up "
            f"to {VERSION}. Upgrade Edgewise."
        )
    schema = Schema(state["ntypes"], state["canonical_etypes"], state["num_srctypes"])
    schema = HOMOGENEOUS if schema.same_types(HOMOGENEOUS) else schema
    counts = [rows["count"] for _, rows in zip(schema.ntypes, state["nodes"], strict=True)]
    relations = [
        stored_relation(relation["formats"], counts[u], counts[v], relation["allowed"])
        for relation, (u, v) in zip(state["relations"], schema.ends, strict=True)
    ]
    check_idtypes(relations)
    device = relations[0].device
    node_frames = [_read_frame(rows, rows["count"], device) for rows in state["nodes"]]
    edge_frames = [
        _read_frame(rows, relation.num_edges, device)
        for rows, relation in zip(state["edges"], relations, strict=True)
    ]
    members = _read_members(state["nodes"], node_frames), _read_members(state["edges"], edge_frames)
    set_parts(g, Topology(schema, counts, relations, *members), node_frames, edge_frames)
    return state["attributes"]


def users_own(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name not in _PARTS}


def _plain(name: object) -> object:
    """A feature's name. One that came out of a numpy array would not pass as safe."""
    return name.item() if isinstance(name, np.generic) else name


def _compact(tensor: object) -> object:
    """A small view would otherwise take its whole storage along, as those from `unbatch` do."""
    if type(tensor) is not Tensor or tensor.layout != torch.strided or tensor.requires_grad:
        return tensor
    wasteful = tensor.untyped_storage().nbytes() > 2 * tensor.nbytes
    return tensor.clone() if wasteful and not (tensor.is_cpu and tensor.is_shared()) else tensor


def _relation_state(relation: Relation) -> dict[str, Any]:
    # Formats can be made again, so one is enough; but those in shared memory cost nothing to send.
    formats = {
        name: [_compact(tensor) for tensor in tensors]
        for name, tensors in relation.formats.items()
        if name == relation.layout or (tensors[0].is_cpu and tensors[0].is_shared())
    }
    return {"formats": formats, "allowed": relation.allowed}


def _row_states(frames: list[Frame], members: dict[int, Membership]) -> list[dict[str, Any]]:
    return [
        {
            "count": frame.num_rows,
            "features": {_plain(name): _compact(value) for name, value in frame.columns.items()},
            "initializers": {_plain(k): v for k, v in (frame.initializers or {}).items()} or None,
            "batch_counts": members[i].counts if i in members else None,
            "batch_owners": members[i].scattered if i in members else None,
        }
        for i, frame in enumerate(frames)
    ]


def _read_frame(rows: dict[str, Any], count: int, device: torch.device) -> Frame:
    frame = Frame(count, device, None, rows["initializers"])
    frame.assign(rows["features"])
    return frame


def _read_members(states: list[dict[str, Any]], frames: list[Frame]) -> dict[int, Membership]:
    members = {}
    for i, (rows, frame) in enumerate(zip(states, frames, strict=True)):
        counts, owners = rows["batch_counts"], rows["batch_owners"]
        if counts is not None:
            check_counts(counts, frame.num_rows, "unpickling")
            if owners is not None:
                check_range(owners, len(counts), "the batch", "unpickling")
                if not Membership.from_owners(owners, len(counts)).counts.equal(counts):
                    raise DGLError(f"{ORIGIN} is corrupt: its batch's rows and sizes disagree.")
            members[i] = Membership(counts, frame.num_rows, owners)
    return members
