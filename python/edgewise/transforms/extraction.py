"""What subgraphs, blocks and samplers share: reading ids by type, and making the smaller graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.devices import tensor_of
from edgewise._kernels.facts import facts_about
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.sampling.relabel import locate, relabel
from edgewise.base import EID, NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.features.lazy import moved, rows_of
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import edge_frames_of, node_frames_of, set_batch, set_parts
from edgewise.structure.ids import Ids, as_ids, check_range
from edgewise.structure.ranges import ranks
from edgewise.structure.relation import Relation
from edgewise.structure.schema import EdgesByType, NodesByType
from edgewise.structure.topology import Members, topology_of

_Key = TypeVar("_Key")

_FEW_IDS = 256  # a Python set checks so many faster than torch does


class Edges(NamedTuple):
    """Some edges of one relation."""

    src: Tensor
    dst: Tensor
    ids: Tensor

    def take(self, places: Tensor) -> "Edges":
        """The edges at these `places` among them."""
        return Edges(*[gather_rows(each, places) for each in self])


def no_ids(g: DGLGraph, device: torch.device | None = None) -> Tensor:
    """An empty vector of the graph's id type."""
    return torch.empty(0, dtype=g.idtype, device=device or g.device)


def refuse_block(g: DGLGraph, caller: str) -> None:
    """Refuse a graph in which one name may stand for two sets of nodes."""
    if g.is_block:
        raise DGLError(f"{caller}: the graph is a block. Convert it with block_to_graph.")


def by_type(
    data: object, names: Sequence[object], find: Callable[[_Key], int], name: str, caller: str
) -> dict[int, Any]:
    """What a user gave for each type, by type id. With one type it need not be a dict."""
    if isinstance(data, Mapping):
        found = {find(key): value for key, value in data.items()}
        if len(found) < len(data):
            raise DGLError(f"{caller}: {name} names one type twice among {list(data)}.")
        return found
    if len(names) != 1:
        raise DGLError(f"{caller}: give {name} as a dict by type, since the graph has {names}.")
    return {0: data}


def node_ids(
    g: DGLGraph, nodes: NodesByType, name: str, caller: str, *, masks: bool = False
) -> list[Tensor]:
    """Checked node ids for each type. With `masks`, a boolean vector marks the nodes."""
    schema = topology_of(g).schema
    given = by_type(nodes, schema.ntypes, schema.ntype_id, name, caller)
    return _checked(g, given, node_frames_of(g), name, caller, masks)


def edge_ids(
    g: DGLGraph, edges: EdgesByType, name: str, caller: str, *, masks: bool = False
) -> list[Tensor]:
    """Like `node_ids`, for each edge type."""
    schema = topology_of(g).schema
    given = by_type(edges, schema.canonical_etypes, schema.etype_id, name, caller)
    return _checked(g, given, edge_frames_of(g), name, caller, masks)


def _checked(
    g: DGLGraph, given: Mapping[int, Ids], frames: list[Frame], name: str, caller: str, masks: bool
) -> list[Tensor]:
    checked = [no_ids(g)] * len(frames)
    for type_id, data in given.items():
        count = frames[type_id].num_rows
        if masks and _is_mask(data):
            mask = tensor_of(data)
            if mask.shape != (count,):
                raise DGLError(
                    f"{caller}: the mask has shape {tuple(mask.shape)}, but must match ({count},)."
                )
            data = mask.nonzero().squeeze(1)
        checked[type_id] = as_ids(data, g.idtype, g.device, name, caller)
        check_range(checked[type_id], count, name, caller)
    return checked


def _is_mask(data: object) -> bool:
    if isinstance(data, Tensor):
        return data.dtype == torch.bool
    if isinstance(data, (list, tuple)):
        return len(data) > 0 and all(isinstance(each, (bool, np.bool_)) for each in data)
    return isinstance(data, np.ndarray) and data.dtype == bool


def first_copies(ids: Tensor, bound: int) -> Tensor | None:
    """The place where each of `ids` below `bound` first occurs, or None if none repeats."""
    facts = facts_about(ids)
    if facts.get("distinct") or (ids.shape[0] <= _FEW_IDS and len(set(ids.tolist())) == len(ids)):
        facts["distinct"] = True
        return None
    firsts = locate(ids, ids, bound)
    places = torch.arange(ids.shape[0], dtype=firsts.dtype, device=ids.device)
    facts["distinct"] = firsts.equal(places)
    return None if facts["distinct"] else firsts


def check_distinct(ids: Tensor, bound: int, name: str, caller: str) -> None:
    """Refuse an id that is given twice."""
    if (firsts := first_copies(ids, bound)) is not None:
        repeats = firsts != torch.arange(ids.shape[0], device=ids.device)
        raise DGLError(
            f"{caller}: {name} holds a duplicate of the id {int(ids[repeats][0])}. "
            "Each must be unique; see torch.unique."
        )


def renumbered(
    known: Sequence[Tensor],
    bounds: Sequence[int],
    lists: Sequence[tuple[int, Tensor]],
    overwrite: bool = False,
) -> tuple[list[Tensor], list[Tensor]]:
    """Number the nodes of each type: the `known` ones, then the others as they first appear.

    `lists` holds (type, ids). Returns the old ids of each type's nodes, and the lists renumbered,
    which with `overwrite` may take the memory of the old ones.
    """
    nodes, labels = list(known), [ids for _, ids in lists]
    for node_type, bound in enumerate(bounds):
        own = [i for i, (kind, ids) in enumerate(lists) if kind == node_type and ids.shape[0]]
        if len(own) == 1:
            nodes[node_type], labels[own[0]] = relabel(
                known[node_type], labels[own[0]], bound, overwrite
            )
        elif own:
            joined = torch.cat([labels[i] for i in own])
            nodes[node_type], joined = relabel(known[node_type], joined, bound, overwrite=True)
            parts = joined.split_with_sizes([labels[i].shape[0] for i in own])
            for i, part in zip(own, parts, strict=True):
                labels[i] = part
    return nodes, labels


def node_counts(g: DGLGraph) -> list[int]:
    """The number of nodes of each type."""
    return [frame.num_rows for frame in node_frames_of(g)]


def extract(
    g: DGLGraph, nodes: Sequence[Tensor] | None, edges: Sequence[Edges], store_ids: bool = True
) -> DGLGraph:
    """The graph of these edges, with lazy features. A batch stays one if they come in runs.

    The ends of the edges are places in `nodes`, or without them the nodes of `g`.
    """
    device = edges[0].ids.device
    if device != g.device:  # a GPU has sampled a pinned graph
        g = _seen_from(g, device)
    old = topology_of(g)
    if nodes is None:
        node_frames = [frame.clone() for frame in node_frames_of(g)]
    else:
        node_frames = [
            rows_of(frame, ids, NID if store_ids else None)
            for frame, ids in zip(node_frames_of(g), nodes, strict=True)
        ]
    relations, edge_frames = [], list[Frame]()
    for (u, v), frame, kept in zip(old.schema.ends, edge_frames_of(g), edges, strict=True):
        sizes = node_frames[u].num_rows, node_frames[v].num_rows
        relations.append(Relation.from_edges(kept.src, kept.dst, *sizes))
        edge_frames.append(rows_of(frame, kept.ids, EID if store_ids else None))
    part = assemble(old.schema, relations, node_frames, edge_frames)
    node_members = old.node_members if nodes is None else taken(old.node_members, nodes)
    edge_members = taken(old.edge_members, [kept.ids for kept in edges])
    return set_batch(part, node_members, edge_members)


def _seen_from(g: DGLGraph, device: torch.device) -> DGLGraph:
    """`g` with its batch sizes on `device`, and its node features too once they are read."""
    twin = g.local_var()
    set_parts(twin, node_frames=[moved(frame, device) for frame in node_frames_of(g)])
    node_members, edge_members = (
        {i: each.mapped(lambda ids: ids.to(device)) for i, each in members.items()}
        for members in (topology_of(g).node_members, topology_of(g).edge_members)
    )
    set_batch(twin, node_members, edge_members)
    return twin


def taken(members: Members, ids: Sequence[Tensor]) -> Members:
    """The batch sizes of some rows of each type."""
    return {type_id: each.take(ids[type_id]) for type_id, each in members.items()}


def keeps_runs(members: Members, ids: Sequence[Tensor]) -> bool:
    """Whether the rows `ids` of each type come graph by graph, in a batch with these `members`."""
    return not any(each.is_interleaved for each in taken(members, ids).values())


def grouped_edges(g: DGLGraph, edges: Sequence[Edges]) -> list[Edges]:
    """Some `edges` of each relation of `g`, graph by graph if that is a batch."""
    grouped = list(edges)
    for type_id, members in topology_of(g).edge_members.items():
        if (order := members.grouping(edges[type_id].ids)) is not None:
            grouped[type_id] = edges[type_id].take(order)
    return grouped


def group_nodes(
    members: Members, nodes: list[Tensor], lists: Sequence[tuple[int, Tensor]]
) -> tuple[list[Tensor], list[Tensor]]:
    """Number the `nodes` that `renumbered` found graph by graph, in a batch with these `members`.

    `lists` holds (type, places in `nodes`). Returns what `renumbered` does.
    """
    nodes, new_places = list(nodes), {}
    for node_type, own in members.items():
        if (order := own.grouping(nodes[node_type])) is not None:
            nodes[node_type] = gather_rows(nodes[node_type], order)
            new_places[node_type] = ranks(order, order.shape[0])
    return nodes, [gather_rows(new_places[i], ids) if i in new_places else ids for i, ids in lists]


def drop_features(g: DGLGraph, keep_ndata: bool, keep_edata: bool) -> DGLGraph:
    """Remove the features of a graph that has just been made, unless they are to be kept."""
    if not keep_ndata:
        set_parts(g, node_frames=[frame.blank() for frame in node_frames_of(g)])
    if not keep_edata:
        set_parts(g, edge_frames=[frame.blank() for frame in edge_frames_of(g)])
    return g
