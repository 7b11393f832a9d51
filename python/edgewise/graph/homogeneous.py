"""Converts between typed graphs and graphs that keep types as features."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, overload

import torch
from torch import Tensor

from edgewise._kernels.refusals import forbid_tracing
from edgewise.base import EID, ETYPE, NID, NTYPE
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble, from_topology
from edgewise.graph.parts import set_batch
from edgewise.graph.stacking import label_rows, stack_frames, stack_topology
from edgewise.structure.ranges import ranks
from edgewise.structure.relation import Relation
from edgewise.structure.schema import HOMOGENEOUS, Schema

if TYPE_CHECKING:
    from networkx import MultiDiGraph

_CALLER = "to_heterogeneous"


@overload
def to_homogeneous(
    G: DGLGraph,
    ndata: Sequence[str] | None = None,
    edata: Sequence[str] | None = None,
    store_type: bool = True,
    return_count: Literal[False] = False,
) -> DGLGraph: ...
@overload
def to_homogeneous(
    G: DGLGraph,
    ndata: Sequence[str] | None = None,
    edata: Sequence[str] | None = None,
    store_type: bool = True,
    *,
    return_count: Literal[True],
) -> tuple[DGLGraph, list[int], list[int]]: ...
@overload
def to_homogeneous(
    G: DGLGraph,
    ndata: Sequence[str] | None = None,
    edata: Sequence[str] | None = None,
    store_type: bool = True,
    return_count: bool = False,
) -> DGLGraph | tuple[DGLGraph, list[int], list[int]]: ...
def to_homogeneous(
    G: DGLGraph,
    ndata: Sequence[str] | None = None,
    edata: Sequence[str] | None = None,
    store_type: bool = True,
    return_count: bool = False,
) -> DGLGraph | tuple[DGLGraph, list[int], list[int]]:
    """One node type and one edge type, numbered type by type. The old ids are in `NID` and `EID`.

    That order interleaves the graphs of a batch with several types, which becomes one graph.
    To keep them apart, convert the graphs and then batch them.

    Args:
        G: The graph.
        ndata: The node features to keep, which every type must have. By default, none.
        edata: The same for edge features. By default, none.
        store_type: Whether to store the type ids in `NTYPE` and `ETYPE`. Default: True.
        return_count: Whether to return (graph, nodes of each type, edges of each type). Default:
            False.

    Returns:
        A graph with one type of each kind. With `return_count`, the two lists of counts follow.

    >>> g = dgl.heterograph({("user", "plays", "game"): ([0, 1], [0, 0])})
    >>> dgl.to_homogeneous(g).ndata[dgl.NTYPE]
    tensor([0, 1, 1])
    """
    frames = []
    for typed, names in ((G._node_frames, ndata), (G._edge_frames, edata)):
        frames.append(stack_frames(typed, names or (), "to_homogeneous"))
        label_rows(frames[-1], typed, range(len(typed)), G.idtype, store_type)
    node_types, edge_types = range(len(G._node_frames)), range(len(G._edge_frames))
    topology = stack_topology(G._graph, HOMOGENEOUS, [node_types], edge_types, "to_homogeneous")
    flat = from_topology(topology, frames[:1], frames[1:])
    if not return_count:
        return flat
    return flat, [f.num_rows for f in G._node_frames], [f.num_rows for f in G._edge_frames]


def to_heterogeneous(
    G: DGLGraph,
    ntypes: Sequence[str],
    etypes: Sequence[str],
    ntype_field: str = NTYPE,
    etype_field: str = ETYPE,
    metagraph: "MultiDiGraph | None" = None,
) -> DGLGraph:
    """Split a graph into types. The old ids are in `NID` and `EID`.

    Args:
        G: A graph with one node type and one edge type.
        ntypes: The names of the node types.
        etypes: The names of the edge types.
        ntype_field: The node feature that holds positions in `ntypes`. Default: "_TYPE".
        etype_field: The edge feature that holds positions in `etypes`. Default: "_TYPE".
        metagraph: Lists the relations to make. By default they are those that have edges.

    Returns:
        A graph with those types.

    >>> flat = dgl.to_homogeneous(dgl.heterograph({("user", "plays", "game"): ([0, 1], [0, 0])}))
    >>> dgl.to_heterogeneous(flat, ["game", "user"], ["plays"]).num_nodes("user")
    2
    """
    forbid_tracing()
    if not G.is_homogeneous:
        raise DGLError(f"{_CALLER}: the graph must have one node type and one edge type.")
    if len(set(ntypes)) != len(ntypes):
        raise DGLError(f"{_CALLER}: the node types {list(ntypes)} must have distinct names.")
    node_types = G._graph.ids(G.ndata[ntype_field], len(ntypes), "the node types", _CALLER).long()
    edge_types = G._graph.ids(G.edata[etype_field], len(etypes), "the edge types", _CALLER).long()
    src, dst = G.edges()

    order = node_types.argsort(stable=True).to(G.idtype)
    counts = node_types.bincount(minlength=len(ntypes))
    local = (ranks(order, len(order)) - (counts.cumsum(0) - counts)[node_types]).to(G.idtype)
    nodes = dict(zip(ntypes, order.split(counts.tolist()), strict=True))

    # Several positions in `etypes` may hold one name, as after to_homogeneous.
    names = sorted(set(etypes))
    name_ids = torch.tensor([names.index(name) for name in etypes], device=G.device)[edge_types]
    keys = (node_types[src] * len(names) + name_ids) * len(ntypes) + node_types[dst]
    keys, order = keys.sort(stable=True)
    keys, counts = keys.unique_consecutive(return_counts=True)
    edges = {}
    for key, ids in zip(keys.tolist(), order.to(G.idtype).split(counts.tolist()), strict=True):
        rest, v = divmod(key, len(ntypes))
        u, name = divmod(rest, len(names))
        edges[ntypes[u], names[name], ntypes[v]] = ids
    if metagraph is not None:
        listed = [(u, name, v) for u, v, name in metagraph.edges(keys=True)]
        if unknown := {end for u, _, v in listed for end in (u, v)} - nodes.keys():
            raise DGLError(f"{_CALLER}: the metagraph's types {sorted(unknown)} are not in ntypes.")
        edges = {etype: edges.get(etype, src[:0]) for etype in listed}
    if not edges:
        raise DGLError(f"{_CALLER}: the graph has no edges, so name the relations in a metagraph.")

    schema = Schema(sorted(nodes), sorted(edges))
    relations = []
    for etype in schema.canonical_etypes:
        ids, sizes = edges[etype], (len(nodes[etype[0]]), len(nodes[etype[2]]))
        ends = local[src[ids]], local[dst[ids]]
        relations.append(Relation.from_edges(*ends, *sizes, G._graph.relation().allowed))
    typed = assemble(
        schema,
        relations,
        [_rows(G._node_frames[0], nodes[t], ntype_field, NID) for t in schema.ntypes],
        [_rows(G._edge_frames[0], edges[t], etype_field, EID) for t in schema.canonical_etypes],
    )
    node_members, edge_members = {}, {}
    for whole in G._graph.node_members.values():
        node_members = {i: whole.take(nodes[t]) for i, t in enumerate(schema.ntypes)}
    for whole in G._graph.edge_members.values():
        edge_members = {i: whole.take(edges[t]) for t, i in schema.edge_ids.items()}
    return set_batch(typed, node_members, edge_members)


def _rows(frame: Frame, ids: Tensor, type_field: str, id_field: str) -> Frame:
    columns = {name: frame[name] for name in frame if name not in (type_field, id_field)}
    taken = Frame(frame.num_rows, frame.device, columns, frame.initializers).take(ids)
    taken[id_field] = ids.long()
    return taken
