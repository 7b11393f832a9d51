"""Parts of a graph, chosen by node, edge or type.

Their features are gathered when they are first read. A part of a batch is a batch, unless the
caller dictates an order of its nodes or edges that interleaves the graphs.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, overload

import torch
from torch import Tensor

from edgewise._deprecation import old_keyword
from edgewise._kernels.devices import Device
from edgewise._kernels.refusals import run_uncompiled
from edgewise._kernels.sampling.neighbors import Rule, pick
from edgewise._kernels.sampling.relabel import locate
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import edge_frames_of, node_frames_of, set_batch
from edgewise.graph.placement import answering_device
from edgewise.structure.ids import Ids, as_count
from edgewise.structure.relation import FORMATS, Relation
from edgewise.structure.schema import EdgesByType, Etype, NodesByType, Schema
from edgewise.structure.topology import topology_of
from edgewise.transforms.extraction import (
    Edges,
    edge_ids,
    extract,
    group_nodes,
    grouped_edges,
    keeps_runs,
    no_ids,
    node_counts,
    node_ids,
    refuse_block,
    renumbered,
)
from edgewise.transforms.repeats import firsts_by_type

WithSeeds = tuple[DGLGraph, Tensor | dict[str, Tensor]]
"""A subgraph, and the new ids of the nodes that it grew from."""


def node_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """The given nodes, in that order, and the edges among them.

    Args:
        graph: The whole graph.
        nodes: Ids or a boolean mask, or a dict of them by type. A node that is given again gets
            another copy, which has its outgoing edges. Incoming edges go to the first.
        relabel_nodes: Whether to drop the other nodes, and renumber those that are left. Default:
            True.
        store_ids: Whether to keep the old ids in `NID` and `EID`. Default: True.
        output_device: Where to put the result. By default, where `graph` is.

    Returns:
        A new graph. A feature is copied when it is first read.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> part = dgl.node_subgraph(g, [1, 2])
    >>> part.ndata[dgl.NID], part.edata[dgl.EID]
    (tensor([1, 2]), tensor([1]))
    """
    caller = "node_subgraph"
    refuse_block(graph, caller)
    kept = node_ids(graph, nodes, "nodes", caller, masks=True)
    if firsts_by_type(kept, node_counts(graph)):
        graph = graph.formats(FORMATS)  # Only a search by rows serves each copy.
    return _placed(_induced(graph, kept, relabel_nodes, store_ids), graph, nodes, output_device)


def edge_subgraph(
    graph: DGLGraph,
    edges: EdgesByType,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device | None = None,
    preserve_nodes: bool | None = None,
) -> DGLGraph:
    """The given edges, in that order, and their ends.

    Args:
        graph: The whole graph.
        edges: Ids or a boolean mask, or a dict of them by type.
        relabel_nodes: Whether to drop the other nodes, and renumber those that are left. Default:
            True.
        store_ids: Whether to keep the old ids in `NID` and `EID`. Default: True.
        output_device: Where to put the result. By default, where `graph` is.
        preserve_nodes: The opposite of `relabel_nodes`, under its old name. By default that one
            counts.

    Returns:
        A new graph. A feature is copied when it is first read.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> part = dgl.edge_subgraph(g, [1, 2])
    >>> part.ndata[dgl.NID], part.edata[dgl.EID]
    (tensor([1, 2, 3]), tensor([1, 2]))
    """
    if preserve_nodes is not None:
        old_keyword("edge_subgraph", "preserve_nodes", "relabel_nodes", both=not relabel_nodes)
        relabel_nodes = not preserve_nodes
    if relabel_nodes:
        refuse_block(graph, "edge_subgraph")
    chosen = edge_ids(graph, edges, "edges", "edge_subgraph", masks=True)
    kept = [
        Edges(*relation.endpoints(ids), ids) if ids.shape[0] else Edges(ids, ids, ids)
        for relation, ids in zip(topology_of(graph).relations, chosen, strict=True)
    ]
    return _placed(_of_edges(graph, kept, relabel_nodes, store_ids), graph, edges, output_device)


def in_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    *,
    relabel_nodes: bool = False,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """The edges that enter the given nodes.

    Args:
        graph: The whole graph.
        nodes: Ids, or a dict of them by type.
        relabel_nodes: Whether to drop the nodes without such an edge, and renumber the rest.
            Default: False.
        store_ids: Whether to keep the old ids in `NID` and `EID`. Default: True.
        output_device: Where to put the result. By default, where `graph` is.

    Returns:
        A new graph. A feature is copied when it is first read.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.in_subgraph(g, [1]).edges()
    (tensor([0]), tensor([1]))
    """
    kept = _incident(graph, nodes, "v", "in_subgraph")
    return _placed(_of_edges(graph, kept, relabel_nodes, store_ids), graph, nodes, output_device)


def out_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    *,
    relabel_nodes: bool = False,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """The edges that leave the given nodes.

    Args:
        graph: The whole graph.
        nodes: Ids, or a dict of them by type.
        relabel_nodes: Whether to drop the nodes without such an edge, and renumber the rest.
            Default: False.
        store_ids: Whether to keep the old ids in `NID` and `EID`. Default: True.
        output_device: Where to put the result. By default, where `graph` is.

    Returns:
        A new graph. A feature is copied when it is first read.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.out_subgraph(g, [1]).edges()
    (tensor([1, 1]), tensor([2, 3]))
    """
    kept = _incident(graph, nodes, "u", "out_subgraph")
    return _placed(_of_edges(graph, kept, relabel_nodes, store_ids), graph, nodes, output_device)


@overload
def khop_in_subgraph(
    graph: DGLGraph,
    nodes: Ids,
    k: int,
    *,
    relabel_nodes: Literal[True] = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> tuple[DGLGraph, Tensor]: ...
@overload
def khop_in_subgraph(
    graph: DGLGraph,
    nodes: Mapping[str, Ids],
    k: int,
    *,
    relabel_nodes: Literal[True] = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> tuple[DGLGraph, dict[str, Tensor]]: ...
@overload
def khop_in_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    k: int,
    *,
    relabel_nodes: Literal[False],
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph: ...
@overload
def khop_in_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    k: int,
    *,
    relabel_nodes: bool,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph | WithSeeds: ...
def khop_in_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    k: int,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph | WithSeeds:
    """The subgraph of the nodes with a path of at most `k` edges to one of `nodes`.

    Args:
        graph: The whole graph.
        nodes: Ids, or a dict of them by type.
        k: The number of hops.
        relabel_nodes: Whether to drop the other nodes, and renumber those that are left. The result
            is then a pair, of the subgraph and the new ids of `nodes`. Default: True.
        store_ids: Whether to keep the old ids in `NID` and `EID`. Default: True.
        output_device: Where to put the result. By default, where `graph` is.

    Returns:
        (the subgraph, the new ids of `nodes`), or without `relabel_nodes` the subgraph alone.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> part, seeds = dgl.khop_in_subgraph(g, [1], k=1)
    >>> part.ndata[dgl.NID], seeds
    (tensor([0, 1]), tensor([1]))
    """
    return _khop(graph, nodes, k, "v", relabel_nodes, store_ids, output_device, "khop_in_subgraph")


@overload
def khop_out_subgraph(
    graph: DGLGraph,
    nodes: Ids,
    k: int,
    *,
    relabel_nodes: Literal[True] = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> tuple[DGLGraph, Tensor]: ...
@overload
def khop_out_subgraph(
    graph: DGLGraph,
    nodes: Mapping[str, Ids],
    k: int,
    *,
    relabel_nodes: Literal[True] = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> tuple[DGLGraph, dict[str, Tensor]]: ...
@overload
def khop_out_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    k: int,
    *,
    relabel_nodes: Literal[False],
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph: ...
@overload
def khop_out_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    k: int,
    *,
    relabel_nodes: bool,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph | WithSeeds: ...
def khop_out_subgraph(
    graph: DGLGraph,
    nodes: NodesByType,
    k: int,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph | WithSeeds:
    """The subgraph of the nodes with a path of at most `k` edges from one of `nodes`.

    Args:
        graph: The whole graph.
        nodes: Ids, or a dict of them by type.
        k: The number of hops.
        relabel_nodes: Whether to drop the other nodes, and renumber those that are left. The result
            is then a pair, of the subgraph and the new ids of `nodes`. Default: True.
        store_ids: Whether to keep the old ids in `NID` and `EID`. Default: True.
        output_device: Where to put the result. By default, where `graph` is.

    Returns:
        (the subgraph, the new ids of `nodes`), or without `relabel_nodes` the subgraph alone.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> part, seeds = dgl.khop_out_subgraph(g, [1], k=1)
    >>> part.ndata[dgl.NID], seeds
    (tensor([1, 2, 3]), tensor([0]))
    """
    return _khop(graph, nodes, k, "u", relabel_nodes, store_ids, output_device, "khop_out_subgraph")


def node_type_subgraph(
    graph: DGLGraph, ntypes: Sequence[str], output_device: Device | None = None
) -> DGLGraph:
    """The relations among the given node types, with the node types that they join.

    Args:
        graph: The whole graph.
        ntypes: The names of the node types.
        output_device: Where to put the result. By default, where `graph` is.

    Returns:
        A new graph with the same ids and features.

    >>> g = dgl.heterograph({("a", "r", "b"): ([0], [0]), ("b", "s", "c"): ([0], [1])})
    >>> dgl.node_type_subgraph(g, ["a", "b"]).etypes
    ['r']
    """
    schema = topology_of(graph).schema
    kept = {schema.ntype_id(ntype) for ntype in ntypes}
    relations = [i for i, ends in enumerate(schema.ends) if kept.issuperset(ends)]
    if not relations:
        raise DGLError(f"node_type_subgraph: there are no edges among the types {list(ntypes)}.")
    return _of_relations(graph, relations).to(output_device)


def edge_type_subgraph(
    graph: DGLGraph, etypes: Sequence[Etype], output_device: Device | None = None
) -> DGLGraph:
    """The given relations, in that order, with the node types that they join.

    Args:
        graph: The whole graph.
        etypes: The edge types.
        output_device: Where to put the result. By default, where `graph` is.

    Returns:
        A new graph with the same ids and features.

    >>> g = dgl.heterograph({("a", "r", "b"): ([0], [0]), ("b", "s", "c"): ([0], [1])})
    >>> dgl.edge_type_subgraph(g, ["s"]).ntypes
    ['b', 'c']
    """
    relations = [topology_of(graph).schema.etype_id(etype) for etype in etypes]
    if not relations or len(set(relations)) < len(relations):
        raise DGLError(f"edge_type_subgraph: give one or more unique edge types, not {etypes!r}.")
    return _of_relations(graph, relations).to(output_device)


def _placed(part: DGLGraph, g: DGLGraph, ids: object, device: Device | None) -> DGLGraph:
    """The `part` of `g` on `device`, or by default where `g` answers for these `ids`."""
    return part.to(answering_device(g, ids) if device is None else device)


def _of_relations(g: DGLGraph, relations: list[int]) -> DGLGraph:
    whole = topology_of(g)
    old = whole.schema
    types = sorted({end for i in relations for end in old.ends[i]})
    schema = Schema(
        [old.ntypes[i] for i in types],
        [old.canonical_etypes[i] for i in relations],
        None if old.num_srctypes is None else sum(i < old.num_srctypes for i in types),
    )
    part = assemble(
        schema,
        [whole.relations[i] for i in relations],
        [node_frames_of(g)[i].clone() for i in types],
        [edge_frames_of(g)[i].clone() for i in relations],
    )
    node_members, edge_members = (
        {new: members[i] for new, i in enumerate(kept) if i in members}
        for members, kept in ((whole.node_members, types), (whole.edge_members, relations))
    )
    return set_batch(part, node_members, edge_members)


def _induced(g: DGLGraph, nodes: list[Tensor], relabel: bool, store_ids: bool) -> DGLGraph:
    whole, kept = topology_of(g), []
    for relation, (u, v) in zip(whole.relations, whole.schema.ends, strict=True):
        src, dst, ids = relation.between(nodes[u], nodes[v])
        if not relabel:
            src, dst = nodes[u].index_select(0, src), nodes[v].index_select(0, dst)
        kept.append(Edges(src, dst, ids))
    if whole.edge_members and (not relabel or keeps_runs(whole.node_members, nodes)):
        kept = grouped_edges(g, kept)
    return extract(g, nodes if relabel else None, kept, store_ids)


def _incident(g: DGLGraph, nodes: NodesByType, end: str, caller: str) -> list[Edges]:
    refuse_block(g, caller)
    whole, chosen = topology_of(g), node_ids(g, nodes, "nodes", caller)
    found = [
        edges_at(relation, chosen[ends[end == "v"]], end, caller)
        for relation, ends in zip(whole.relations, whole.schema.ends, strict=True)
    ]
    return grouped_edges(g, found)


def edges_at(relation: Relation, nodes: Tensor, end: str, caller: str) -> Edges:
    """The edges whose end "u" or "v" is one of `nodes`."""
    if not nodes.shape[0]:
        return Edges(nodes, nodes, nodes)
    name = "csr" if end == "u" else "csc"
    if name not in relation.allowed and "coo" in relation.allowed:
        found = locate(nodes, relation.coo()[end == "v"], relation.count(end))
        ids = (found >= 0).nonzero().squeeze(1).to(nodes.dtype)
        return Edges(*relation.endpoints(ids), ids)
    if nodes.is_cpu:
        return Edges(*relation.incident(nodes, end))
    picks = pick(relation, name, nodes, Rule(), caller)
    own = picks.per_edge(nodes)
    ends = (own, picks.nodes) if end == "u" else (picks.nodes, own)
    return Edges(*ends, picks.edge_ids())


def _far_ends(relation: Relation, name: str, nodes: Tensor, caller: str) -> Tensor:
    if nodes.is_cpu:
        return relation.far_ends(name, nodes)
    return pick(relation, name, nodes, Rule(), caller).nodes


def _of_edges(g: DGLGraph, edges: list[Edges], relabel: bool, store_ids: bool) -> DGLGraph:
    if not relabel:
        return extract(g, None, edges, store_ids)
    whole = topology_of(g)
    lists = [
        pair
        for (u, v), kept in zip(whole.schema.ends, edges, strict=True)
        for pair in ((u, kept.src), (v, kept.dst))
    ]
    nodes, ends = renumbered([no_ids(g)] * len(g.ntypes), node_counts(g), lists)
    if whole.node_members and keeps_runs(whole.edge_members, [kept.ids for kept in edges]):
        lists = [(node_type, ids) for (node_type, _), ids in zip(lists, ends, strict=True)]
        nodes, ends = group_nodes(whole.node_members, nodes, lists)
    edges = [Edges(ends[2 * i], ends[2 * i + 1], kept.ids) for i, kept in enumerate(edges)]
    return extract(g, nodes, edges, store_ids)


def _khop(
    g: DGLGraph,
    nodes: NodesByType,
    k: int,
    end: str,
    relabel: bool,
    store_ids: bool,
    device: Device | None,
    caller: str,
) -> DGLGraph | WithSeeds:
    run_uncompiled()
    refuse_block(g, caller)
    whole = topology_of(g)
    seeds, counts = node_ids(g, nodes, "nodes", caller), node_counts(g)
    reached = newest = [ids.unique() for ids in seeds]
    name, near, far = ("csr", 0, 1) if end == "u" else ("csc", 1, 0)
    for _ in range(as_count(k, "k", caller)):
        found = [
            (ends[far], _far_ends(relation, name, newest[ends[near]], caller))
            for relation, ends in zip(whole.relations, whole.schema.ends, strict=True)
            if newest[ends[near]].shape[0]
        ]
        if not found:
            break
        before, reached = reached, renumbered(reached, counts, found)[0]
        newest = [ids[old.shape[0] :] for ids, old in zip(reached, before, strict=True)]
    reached = [ids.sort().values for ids in reached]
    places = [torch.searchsorted(*pair) for pair in zip(reached, seeds, strict=True)]
    if stored := {i: each for i, each in whole.node_members.items() if each.scattered is not None}:
        reached, places = group_nodes(stored, reached, list(enumerate(places)))
    part = _placed(_induced(g, reached, relabel, store_ids), g, nodes, device)
    if not relabel:
        return part
    places = [ids.to(part.device, torch.int64) for ids in places]
    if isinstance(nodes, Mapping):
        return part, {ntype: places[whole.schema.ntype_id(ntype)] for ntype in nodes}
    return part, places[0]
