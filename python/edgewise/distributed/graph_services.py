"""Samples a distributed graph, with one request to each rank that owns a seed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from edgewise._kernels.sampling.neighbors import Rule, pick
from edgewise._keys import derived
from edgewise.base import EID
from edgewise.distributed import routing
from edgewise.distributed.shards import Shard
from edgewise.distributed.wire import Message
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import blank_frames
from edgewise.pipeline.source import NeighborOptions
from edgewise.random import next_key
from edgewise.sampling.arguments import format_for, read_edges, read_fanouts, read_seeds
from edgewise.structure.ids import Ids, check_range
from edgewise.structure.relation import Relation
from edgewise.structure.schema import CanonicalEtype, EdgesByType, Fanout, NodesByType, Schema
from edgewise.structure.topology import topology_of
from edgewise.transforms.extraction import Edges

if TYPE_CHECKING:
    from edgewise.distributed.dist_graph import DistGraph
    from edgewise.distributed.dist_tensor import DistTensor

_CALLER = "sample_neighbors"


def sample_neighbors(
    g: DistGraph,
    nodes: NodesByType,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    exclude_edges: EdgesByType | None = None,
    replace: bool = False,
    use_graphbolt: bool = False,
) -> DGLGraph:
    """`dgl.sampling.sample_neighbors` on a distributed graph.

    Args:
        g: The graph.
        nodes: Ids, or a dict of them by node type.
        fanout: How many edges to draw for each node and relation, or a dict by edge type. -1 takes
            all.
        edge_dir: Draw among the edges that enter the nodes ("in"), or that leave them ("out"). The
            second is slower, since every part must send all its edges of these nodes. Default:
            "in".
        prob: An edge feature of weights, or a mask. By default all edges are as likely.
        exclude_edges: Edges that are never drawn. By default there are none.
        replace: Whether an edge may be drawn twice. Default: False.
        use_graphbolt: A hint of which sampler to use. There is one. Default: False.

    Returns:
        A graph with all nodes and the drawn edges, whose ids are in `EID`. It has no features.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> dgl.distributed.sample_neighbors(g, [1], fanout=5).edges()
    (tensor([0]), tensor([1]))
    """
    options = NeighborOptions(edge_dir, prob, replace, exclude_edges)
    edges = sampled_edges(g, nodes, fanout, options)
    return graph_of(g, dict(zip(g.canonical_etypes, edges, strict=True)))


def sampled_edges(
    g: DistGraph, nodes: NodesByType, fanout: Fanout, options: NeighborOptions
) -> list[Edges]:
    """The edges of each relation that `sample_neighbors` draws."""
    topology = topology_of(g)
    seeds = read_seeds(topology, nodes, topology.device, _CALLER)
    for ids, count in zip(seeds, topology.node_counts, strict=True):
        check_range(ids, count, "nodes", _CALLER)
    draw = _incoming if format_for(options.edge_dir, _CALLER) == "csc" else _outgoing
    return draw(g, seeds, read_fanouts(topology, fanout, "fanout", _CALLER), options)


def _incoming(
    g: DistGraph, seeds: Sequence[Tensor], fanouts: Sequence[int], options: NeighborOptions
) -> list[Edges]:
    """A part holds all edges that enter its nodes, so the owner of a seed draws them."""
    book, topology, session = g.get_partition_book(), topology_of(g), g.session
    by_owner = [
        list(routing.by_owner(session, book.nodes.bounds(i), ids.sort().values))
        for i, ids in enumerate(seeds)
    ]
    excluded = read_edges(topology, options.exclude_edges, "exclude_edges", _CALLER)
    weights = [
        None if each is None else _key_of(g, i, each)
        for i, each in enumerate(_weights(g, options.prob))
    ]
    choice = "replace" if options.replace else "distinct"
    key, none = derived(next_key(), g.rank()) if max(fanouts) > 0 else 0, topology.arange(0)
    rules: dict[int, list[Any]] = {}
    tensors: dict[int, list[Tensor]] = {}
    for i, (_, v) in enumerate(topology.schema.ends):
        left_out = {}
        if i in excluded:
            owned = routing.by_owner(session, book.edges.bounds(i), excluded[i].sort().values)
            left_out = {rank: places for rank, _, places in owned}
        for rank, _, places in by_owner[v]:
            rule = [i, fanouts[i], choice, derived(key, i, rank), weights[i]]
            rules.setdefault(rank, []).append(rule)
            tensors.setdefault(rank, []).extend([places, left_out.get(rank, none)])
    requests = {rank: Message(["sample", rules[rank]], tensors[rank]) for rank in sorted(rules)}
    found: list[list[Sequence[Tensor]]] = [[(none, none, none)] for _ in topology.schema.ends]
    for rank, reply in session.cluster.call(g.service, requests).items():
        for place, (i, *_) in enumerate(rules[rank]):
            found[i].append(reply.tensors[3 * place : 3 * place + 3])
    return [Edges(*map(torch.cat, zip(*pieces, strict=True))) for pieces in found]


def _outgoing(
    g: DistGraph, seeds: Sequence[Tensor], fanouts: Sequence[int], options: NeighborOptions
) -> list[Edges]:
    """The edges that leave a node may be in any part, so they are fetched and drawn here."""
    topology, weights = topology_of(g), _weights(g, options.prob)
    excluded = read_edges(topology, options.exclude_edges, "exclude_edges", _CALLER)
    choice = "replace" if options.replace else "distinct"
    key = derived(next_key(), g.rank()) if max(fanouts) > 0 else 0
    owners = routing.owners(g.session, g.get_partition_book().num_partitions())
    found = []
    for i, (u, v) in enumerate(topology.schema.ends):
        distinct, places = seeds[u].unique(return_inverse=True)
        request = Message(["out_edges", i], [distinct if fanouts[i] else distinct[:0]])
        replies = g.session.cluster.call(g.service, dict.fromkeys(owners, request)).values()
        src, dst, ids = map(torch.cat, zip(*(each.tensors for each in replies), strict=True))
        if i in excluded:
            kept = torch.isin(ids, excluded[i], invert=True)
            src, dst, ids = src[kept], dst[kept], ids[kept]
        rows = torch.searchsorted(distinct, src)
        fetched = Relation.from_edges(rows, dst, len(distinct), topology.node_counts[v])
        own = None if (each := weights[i]) is None else each[ids].reshape(-1)
        rule = Rule(fanouts[i], choice, derived(key, i), own)
        picks = pick(fetched, "csr", places, rule, _CALLER)
        found.append(Edges(picks.per_edge(seeds[u]), picks.nodes, ids[picks.edge_ids()]))
    return found


def sample_etype_neighbors(
    g: DistGraph,
    nodes: NodesByType,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    exclude_edges: EdgesByType | None = None,
    replace: bool = False,
    etype_sorted: bool = True,
    use_graphbolt: bool = False,
) -> DGLGraph:
    """The same as `sample_neighbors`, whose fan-out always counts for each relation.

    Args:
        g: The distributed graph.
        nodes: Ids, or a dict of them by node type.
        fanout: How many edges to draw for each node and relation, or a dict by edge type. -1 takes
            all.
        edge_dir: Draw among the edges that enter the nodes ("in"), or that leave them ("out").
            Default: "in".
        prob: An edge feature of weights, or a mask. By default all edges are as likely.
        exclude_edges: Edges that are never drawn. By default there are none.
        replace: Whether an edge may be drawn twice. Default: False.
        etype_sorted: A hint that is never needed: a part keeps its relations apart. Default: True.
        use_graphbolt: A hint of which sampler to use. There is one. Default: False.

    Returns:
        A graph with all nodes and the drawn edges, whose ids are in `EID`. It has no features.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> dgl.distributed.sample_etype_neighbors(g, [1], fanout=5).edges()
    (tensor([0]), tensor([1]))
    """
    return sample_neighbors(g, nodes, fanout, edge_dir, prob, exclude_edges, replace)


def in_subgraph(g: DistGraph, nodes: NodesByType) -> DGLGraph:
    """The graph of all nodes of `g`, and of the edges that enter `nodes`.

    Args:
        g: The distributed graph.
        nodes: Ids, or a dict of them by node type.

    Returns:
        A `DGLGraph` without features, with the edges' ids in `EID`.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> dgl.distributed.in_subgraph(g, [1]).edges()
    (tensor([0]), tensor([1]))
    """
    return sample_neighbors(g, nodes, -1)


def find_edges(g: DistGraph, edge_ids: Ids) -> tuple[Tensor, Tensor]:
    """The sources and destinations of the edges `edge_ids` of `g`.

    Args:
        g: The distributed graph.
        edge_ids: The edges.

    Returns:
        (sources, destinations), as two vectors.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> dgl.distributed.find_edges(g, [0])
    (tensor([2]), tensor([0]))
    """
    return g.find_edges(edge_ids)


def graph_of(g: DistGraph, edges: Mapping[CanonicalEtype, Sequence[Tensor]]) -> DGLGraph:
    """The graph with all nodes of `g`, and these (sources, destinations, ids) in some relations."""
    topology = topology_of(g)
    nodes, schema = blank_frames(topology.node_counts, topology), topology.schema
    if len(edges) < len(schema.ends):
        schema = Schema(schema.ntypes, list(edges))
    relations = [
        Relation.from_edges(src, dst, nodes[u].num_rows, nodes[v].num_rows)
        for (u, v), (src, dst, _) in zip(schema.ends, edges.values(), strict=True)
    ]
    frames = [Frame(len(ids), g.device, {EID: ids}) for _, _, ids in edges.values()]
    return assemble(schema, relations, nodes, frames)


def _weights(g: DistGraph, name: str | None) -> list[DistTensor | Tensor | None]:
    """For each relation, the edge feature that holds its weights, if it has that."""
    features = [
        None if name is None else g.edges[etype].data.get(name) for etype in g.canonical_etypes
    ]
    if name is not None and all(each is None for each in features):
        raise DGLError(f"{_CALLER}: the edge feature {name!r} does not exist.")
    if any(each is not None and math.prod(each.shape[1:]) != 1 for each in features):
        raise DGLError(f"{_CALLER}: the feature {name!r} must hold one weight for each edge.")
    return features


def _key_of(g: DistGraph, relation: int, weights: DistTensor | Tensor) -> str:
    if not isinstance(weights, Tensor):
        return weights.key
    if g.session.cluster.size > 1:
        raise DGLError(f"{_CALLER}: on several ranks, the weights must be a DistTensor.")
    key = f"{g.service}~weights of relation {relation}~{id(weights)}"
    g.session.shards[key] = Shard(weights, False)
    return key
