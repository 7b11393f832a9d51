"""Takes a batch apart."""

import torch
from torch import Tensor

from edgewise._kernels.refusals import forbid_tracing
from edgewise._kernels.validate import are_few_good_ids
from edgewise.base import EID, NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.structure.ids import as_count
from edgewise.structure.membership import Membership
from edgewise.structure.ranges import ranks
from edgewise.structure.relation import Relation
from edgewise.structure.schema import EdgesByType, NodesByType


def unbatch(
    g: DGLGraph, node_split: NodesByType | None = None, edge_split: EdgesByType | None = None
) -> list[DGLGraph]:
    """The graphs of a batch.

    Args:
        g: The batch.
        node_split: The number of nodes of each graph, by type. By default, the batch's own.
        edge_split: The same for edges. By default, the batch's own.

    Returns:
        A list of the graphs, with their features.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> [part.num_nodes() for part in dgl.unbatch(g)]
    [2, 3]
    """
    g = g.__copy__()
    if node_split is not None:
        g.set_batch_num_nodes(node_split)
    if edge_split is not None:
        g.set_batch_num_edges(edge_split)
    nodes, edges = _memberships(g, "unbatch")
    node_frames = [_split_frame(*pair) for pair in zip(g._node_frames, nodes, strict=True)]
    edge_frames = [_split_frame(*pair) for pair in zip(g._edge_frames, edges, strict=True)]
    relations = []
    for relation, members, (u, v) in zip(
        g._graph.relations, edges, g._graph.schema.ends, strict=True
    ):
        src, dst = relation.coo()
        pieces = zip(
            _split(_local_ids(src, members, nodes[u]), members),
            _split(_local_ids(dst, members, nodes[v]), members),
            [frame.num_rows for frame in node_frames[u]],
            [frame.num_rows for frame in node_frames[v]],
            strict=True,
        )
        relations.append([Relation.from_edges(*piece, relation.allowed) for piece in pieces])
    return [
        assemble(
            g._graph.schema,
            [each[i] for each in relations],
            [each[i] for each in node_frames],
            [each[i] for each in edge_frames],
        )
        for i in range(g.batch_size)
    ]


def slice_batch(g: DGLGraph, gid: int, store_ids: bool = False) -> DGLGraph:
    """One graph of a batch.

    Args:
        g: The batch.
        gid: The graph's place in it.
        store_ids: Whether to keep its ids in the batch as `NID` and `EID`. Default: False.

    Returns:
        That graph, with its features.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> dgl.slice_batch(g, 1).edges()
    (tensor([0, 0]), tensor([1, 2]))
    """
    gid = as_count(gid, "gid", "slice_batch")
    if gid >= g.batch_size:
        raise DGLError(f"slice_batch: graph {gid} is out of range for a batch of {g.batch_size}.")
    nodes, edges = ([_rows_of(p, gid) for p in each] for each in _memberships(g, "slice_batch"))
    relations = []
    for relation, ids, (u, v) in zip(g._graph.relations, edges, g._graph.schema.ends, strict=True):
        src, dst = relation.endpoints(ids)
        src, dst = _positions(src, nodes[u]), _positions(dst, nodes[v])
        sizes = len(nodes[u]), len(nodes[v])
        relations.append(Relation.from_edges(src, dst, *sizes, relation.allowed))

    def take(frames: list[Frame], rows: list[Tensor], name: str) -> list[Frame]:
        taken = [frame.take(ids) for frame, ids in zip(frames, rows, strict=True)]
        for frame, ids in zip(taken, rows, strict=True) if store_ids else ():
            frame[name] = ids
        return taken

    node_frames, edge_frames = take(g._node_frames, nodes, NID), take(g._edge_frames, edges, EID)
    return assemble(g._graph.schema, relations, node_frames, edge_frames)


def _memberships(g: DGLGraph, caller: str) -> tuple[list[Membership], list[Membership]]:
    forbid_tracing("Work on the whole batch, with readouts such as dgl.sum_nodes.")
    nodes = [g._graph.members_of_nodes(i) for i in range(len(g._node_frames))]
    edges = [g._graph.members_of_edges(i) for i in range(len(g._edge_frames))]
    if len(sizes := {len(members.counts) for members in nodes + edges}) > 1:
        raise DGLError(
            f"{caller}: the batch sizes of nodes and edges must match in length, but have lengths "
            f"{sorted(sizes)}. Set both, for every type."
        )
    return nodes, edges


def _split(rows: Tensor, members: Membership) -> tuple[Tensor, ...]:
    order = members.order()
    rows = rows if order is None else rows.index_select(0, order)
    return rows.split_with_sizes(members.counts.tolist())


def _split_frame(frame: Frame, members: Membership) -> list[Frame]:
    pieces = [Frame(n, frame.device, None, frame.initializers) for n in members.counts.tolist()]
    for name, value in frame.columns.items():
        for piece, rows in zip(pieces, _split(value, members), strict=True):
            piece.columns[name] = rows
    return pieces


def _local_ids(ends: Tensor, edges: Membership, nodes: Membership) -> Tensor:
    """Each edge's endpoint, numbered within its own graph."""
    owners = nodes.owners().index_select(0, ends)
    if not owners.equal(edges.owners()):
        raise _crossing()
    order = nodes.order()
    ends = ends if order is None else ranks(order, nodes.total).index_select(0, ends)
    return ends - nodes.starts().index_select(0, owners)


def _rows_of(members: Membership, gid: int) -> Tensor:
    counts = members.counts
    if members.scattered is not None:
        return (members.scattered == gid).nonzero().squeeze(1).to(counts.dtype)
    start = int(counts[:gid].sum())
    return torch.arange(start, start + int(counts[gid]), dtype=counts.dtype, device=counts.device)


def _positions(ends: Tensor, nodes: Tensor) -> Tensor:
    """The place of each of `ends` among the ascending `nodes`, which are mostly consecutive."""
    if ends.is_cpu and len(nodes) and (first := int(nodes[0])) + len(nodes) - 1 == int(nodes[-1]):
        positions = ends - first
        if are_few_good_ids(positions, ends.dtype, len(nodes)):
            return positions
    positions = torch.searchsorted(nodes, ends)
    if not torch.cat([nodes, nodes.new_full((1,), -1)])[positions].equal(ends):
        raise _crossing()
    return positions.to(ends.dtype)


def _crossing() -> DGLError:
    return DGLError(
        "The batch sizes do not match the structure: an edge has an endpoint outside its own "
        "graph. Correct them with set_batch_num_nodes and set_batch_num_edges."
    )
