"""Indexing a graph by edge type: `g[etype]` and `g[srctype, etype, dsttype]`."""

import torch

from edgewise.base import NTYPE
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.parts import G, with_parts
from edgewise.graph.stacking import combine_frames, label_rows, stack_topology
from edgewise.structure.schema import Schema
from edgewise.structure.topology import Topology

Pattern = str | tuple[str | slice, str | slice, str | slice]


def matching_part(g: G, key: Pattern) -> G:
    """See `DGLGraph.__getitem__`."""
    schema = g._graph.schema
    if (
        type(key) is tuple
        and len(key) == 3
        and type(key[0]) is type(key[1]) is type(key[2]) is str
        and key in schema.edge_ids
    ):
        return _one_relation(g, schema.edge_ids[key])
    pattern = key if isinstance(key, tuple) else (slice(None), key, slice(None))
    if len(pattern) != 3 or not all(isinstance(part, str) or _is_full(part) for part in pattern):
        raise DGLError(
            f"Invalid key {key!r}. Index a graph with an edge type, or with "
            "[source type, edge type, destination type], where any part may be ':'."
        )
    u, name, v = [part if isinstance(part, str) else None for part in pattern]
    candidates = range(len(schema.ends)) if name is None else schema.ids_by_name.get(name, [])
    etypes = schema.canonical_etypes
    matches = [i for i in candidates if u in (None, etypes[i][0]) and v in (None, etypes[i][2])]
    if not matches:
        raise DGLError(f"Edge type {key!r} does not exist. The graph has {etypes}.")
    return _one_relation(g, matches[0]) if len(matches) == 1 else _flattened(g, matches)


def _one_relation(g: G, type_id: int) -> G:
    whole = g._graph
    u, v = whole.schema.ends[type_id]
    node_types = [u] if u == v else [u, v]
    nodes, edges = whole.node_members, whole.edge_members
    topology = Topology(
        whole.schema.of_relation(type_id),
        [whole.node_counts[i] for i in node_types],
        [whole.relations[type_id]],
        {new: nodes[i] for new, i in enumerate(node_types) if i in nodes},
        {0: edges[type_id]} if type_id in edges else {},
    )
    node_frames = [g._node_frames[i] for i in node_types]
    return with_parts(g, topology, node_frames, [g._edge_frames[type_id]])


def _flattened(g: G, type_ids: list[int]) -> G:
    schema = g._graph.schema
    src_types, dst_types = (sorted({schema.ends[i][end] for i in type_ids}) for end in (0, 1))
    groups = [src_types] if src_types == dst_types else [src_types, dst_types]
    ntypes = ["+".join(sorted(schema.ntypes[i] for i in group)) for group in groups]
    name = "+".join(sorted(schema.canonical_etypes[i][1] for i in type_ids))
    flat = Schema(ntypes, [(ntypes[0], name, ntypes[-1])], 1 if schema.is_block else None)
    return with_parts(
        g,
        stack_topology(g._graph, flat, groups, type_ids, "g[...]"),
        [_combined(g._node_frames, group, torch.int64) for group in groups],
        [_combined(g._edge_frames, type_ids, g.idtype)],
    )


def _combined(frames: list[Frame], type_ids: list[int], idtype: torch.dtype) -> Frame:
    combined = combine_frames(frames, type_ids)
    label_rows(combined, frames, type_ids, idtype)
    combined[NTYPE] = combined[NTYPE].to(idtype)
    return combined


def _is_full(part: object) -> bool:
    return isinstance(part, slice) and part == slice(None)
