"""Cuts a graph into parts, each with copies of the nodes around it."""

import torch
from torch import Tensor

from edgewise._kernels.sampling.relabel import locate, relabel
from edgewise.base import EID, NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.structure.ids import IdArray, as_count, as_ids, id_bound
from edgewise.structure.ranges import ranks
from edgewise.structure.relation import FORMATS, Relation
from edgewise.structure.schema import HOMOGENEOUS
from edgewise.transforms.extraction import Edges
from edgewise.transforms.metis import metis_partition_assignment
from edgewise.transforms.rewiring import square_relation
from edgewise.transforms.subgraphs import edges_at

_CALLER = "partition_graph_with_halo"


def metis_partition(
    g: DGLGraph,
    k: int,
    extra_cached_hops: int = 0,
    reshuffle: bool = False,
    balance_ntypes: IdArray | None = None,
    balance_edges: bool = False,
    mode: str = "k-way",
) -> dict[int, DGLGraph]:
    """The parts from `partition_graph_with_halo`, as `metis_partition_assignment` chooses them.

    Args:
        g: A homogeneous graph.
        k: The number of parts.
        extra_cached_hops: How many hops of neighbours each part also holds. Default: 0.
        reshuffle: Whether to number the nodes and edges so that each part owns a range. The feature
            "orig_id" then has the old ids. Default: False.
        balance_ntypes: A type for each node. Nodes are moved and swapped until each type is spread
            evenly. By default there are no types.
        balance_edges: Whether parts get even numbers of incoming edges, rather than of nodes.
            Default: False.
        mode: "k-way" or "recursive". Default: "k-way".

    Returns:
        The parts by number.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> [int(part.ndata["inner_node"].sum()) for part in dgl.metis_partition(ring, 2).values()]
    [2, 2]
    """
    parts = metis_partition_assignment(g, k, balance_ntypes, balance_edges, mode)
    return partition_graph_with_halo(g, parts, extra_cached_hops, reshuffle)[0]


def partition_graph_with_halo(
    g: DGLGraph, node_part: IdArray, extra_cached_hops: int, reshuffle: bool = False
) -> tuple[dict[int, DGLGraph], Tensor | None, Tensor | None]:
    """Cut a graph into parts, each with its own nodes and those around them.

    The parts have `NID` and `EID`, each node's "part_id", and "inner_node" and "inner_edge" to mark
    what they own, which for edges goes by the destination. They have no other features.

    Args:
        g: A homogeneous graph.
        node_part: The part of each node.
        extra_cached_hops: How many hops of neighbours each part also holds.
        reshuffle: Whether to number the nodes and edges so that each part owns a range. The feature
            "orig_id" then has the old ids. Default: False.

    Returns:
        (parts by number, old node ids, old edge ids). Without `reshuffle`, the last two are None.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> parts, _, _ = dgl.partition_graph_with_halo(g, torch.tensor([0, 0, 1, 1]), 1)
    >>> parts[1].ndata[dgl.NID]
    tensor([2, 3, 1])
    """
    whole, hops = square_relation(g, _CALLER), as_count(extra_cached_hops, "hops", _CALLER)
    owners = as_ids(node_part, torch.int64, g.device, "node_part", _CALLER)
    if owners.shape[0] != whole.num_src:
        raise DGLError(f"{_CALLER}: node_part has length {len(owners)} for {whole.num_src} nodes.")
    sizes = owners.bincount(minlength=id_bound(owners, "node_part", _CALLER)).tolist()
    members = owners.argsort(stable=True).to(g.idtype)
    whole, old_nodes, old_edges = whole.restricted(FORMATS), None, None
    if reshuffle:
        old_nodes, members, owners = members, g.nodes(), owners[members]
        whole, old_edges = _renumbered(whole, old_nodes)
    parts = {}
    for number, inner in enumerate(members.split_with_sizes(sizes)):
        if not sizes[number]:
            continue
        parts[number] = part = _part(whole, inner, hops)
        nodes, edges = node_frames_of(part)[0], edge_frames_of(part)[0]
        nodes["part_id"] = owners.index_select(0, nodes[NID])
        if old_nodes is not None and old_edges is not None:
            nodes["orig_id"], edges["orig_id"] = old_nodes[nodes[NID]], old_edges[edges[EID]]
    return parts, old_nodes, old_edges


def _renumbered(whole: Relation, nodes: Tensor) -> tuple[Relation, Tensor]:
    """The edges among the nodes in this order, sorted by destination, and their old ids."""
    src, dst, ids = whole.incident(nodes, "v")
    new_ids = ranks(nodes, whole.num_src)
    ends = new_ids.index_select(0, src), new_ids.index_select(0, dst)
    return Relation.from_edges(*ends, whole.num_src, whole.num_dst), ids


def _part(whole: Relation, inner: Tensor, hops: int) -> DGLGraph:
    count = whole.num_src

    def crossing(edges: Edges, end: int, outside: bool = True) -> Edges:
        places = locate(inner, edges[end], count)
        kept = (places < 0 if outside else places >= 0).nonzero().squeeze(1)
        return Edges(*[each.index_select(0, kept) for each in edges])

    entering = edges_at(whole, inner, "v", _CALLER)
    found, nodes = [entering if hops else crossing(entering, 0, False)], inner
    for hop in range(hops):
        known, (nodes, _) = len(nodes), relabel(nodes, found[-1].src, count)
        if hop + 1 == hops or known == len(nodes):
            break
        found.append(crossing(edges_at(whole, nodes[known:], "v", _CALLER), 0))
    if hops:
        found.append(crossing(edges_at(whole, inner, "u", _CALLER), 1))
        nodes, _ = relabel(nodes, found[-1].dst, count)
    src, dst, ids = map(torch.cat, zip(*found, strict=True))
    ends = locate(nodes, src, count), locate(nodes, dst, count)
    is_inner = torch.arange(len(nodes), device=nodes.device) < len(inner)
    return assemble(
        HOMOGENEOUS,
        [Relation.from_edges(*ends, len(nodes), len(nodes))],
        [Frame(len(nodes), ids.device, {NID: nodes, "inner_node": is_inner.int()})],
        [Frame(len(ids), ids.device, {EID: ids, "inner_edge": is_inner[ends[1]].char()})],
    )
