"""What the transforms share that keep a graph's nodes and give it other edges."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.torch_private import assert_on_device, is_tracing
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import edge_frames_of, node_frames_of, set_parts
from edgewise.structure.ids import check_fits
from edgewise.structure.membership import Membership
from edgewise.structure.relation import Relation
from edgewise.structure.schema import CanonicalEtype, Schema
from edgewise.structure.topology import Members, topology_of

Relations = Mapping[CanonicalEtype, tuple[Relation, Frame | None]]


def square_relation(g: DGLGraph, caller: str) -> Relation:
    """The edges of a graph that must have one node type and one edge type."""
    if not g.is_homogeneous:
        raise DGLError(
            f"{caller}: the graph must be homogeneous, but has the node types {g.ntypes} and the "
            f"edge types {g.etypes}. Choose a relation with g[etype], or use dgl.to_homogeneous."
        )
    return topology_of(g).relations[0]


def edge_weights(g: DGLGraph, name: str, caller: str, type_id: int = 0) -> Tensor:
    """An edge feature that must hold one number per edge, as a vector."""
    weights = edge_frames_of(g)[type_id][name]
    if weights.shape[1:].numel() != 1:
        raise DGLError(
            f"{caller}: the edge feature {name!r} must hold one number per edge, "
            f"but has shape {tuple(weights.shape)}."
        )
    return weights.reshape(-1)


def edges_like(like: Relation, src: Tensor, dst: Tensor, caller: str) -> Relation:
    """Other edges between the nodes of `like`, with its id type and device."""
    check_fits(src.shape[0], like.idtype, "edges", caller)
    src, dst = (ids.to(like.device, like.idtype).contiguous() for ids in (src, dst))
    return Relation.from_edges(src, dst, like.num_src, like.num_dst)


def rewired(
    g: DGLGraph,
    relations: list[Relation],
    edge_frames: list[Frame] | None = None,
    copy_ndata: bool = True,
) -> DGLGraph:
    """The nodes and types of `g` with these edges."""
    node_frames = [frame.clone() if copy_ndata else frame.blank() for frame in node_frames_of(g)]
    result = assemble(topology_of(g).schema, relations, node_frames, edge_frames)
    return as_batch(result, topology_of(g).node_members)


def retyped(g: DGLGraph, relations: Relations, ntypes: Sequence[str] | None = None) -> DGLGraph:
    """These node types of `g`, or all, with these relations. Types are numbered in sorted order."""
    schema = Schema(sorted(ntypes or g.ntypes), sorted(relations))
    old_ids = [topology_of(g).schema.ntype_id(ntype) for ntype in schema.ntypes]
    parts = [relations[etype] for etype in schema.canonical_etypes]
    result = assemble(
        schema,
        [relation for relation, _ in parts],
        [node_frames_of(g)[i].clone() for i in old_ids],
        [Frame(a.num_edges, a.device) if frame is None else frame.clone() for a, frame in parts],
    )
    old = topology_of(g).node_members
    return as_batch(result, {new: old[i] for new, i in enumerate(old_ids) if i in old})


def as_batch(g: DGLGraph, nodes: Members) -> DGLGraph:
    """Make the new graph `g` a batch with these `nodes`, unless an edge joins two of its graphs.

    Its edges are grouped by graph, with their features. Those of one graph keep their order.
    """
    if not nodes:
        return g
    topology = topology_of(g)
    relations, frames = list(topology.relations), list(edge_frames_of(g))
    owners, edges = {i: members.owners() for i, members in nodes.items()}, {}
    for i, (u, v) in enumerate(topology.schema.ends):
        if u not in owners or v not in owners:
            continue
        old = relations[i]
        own, other = map(gather_rows, (owners[u], owners[v]), old.coo())
        if is_tracing():
            assert_on_device((own == other).all(), "An edge joins two graphs of a batch.")
        elif not own.equal(other):
            return g
        edges[i], order = Membership.grouped_by(own, nodes[u].counts.shape[0])
        if order is not None:
            ends = old.endpoints(order)
            relations[i] = Relation.from_edges(*ends, old.num_src, old.num_dst, old.allowed)
            frames[i] = frames[i].take(order)
    return set_parts(g, topology.with_relations(relations).with_members(nodes, edges), None, frames)
