"""Takes a batch apart."""

from typing import Any

import torch
from torch import Tensor

from edgewise.base import EID, NID
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.frame import Frame
from edgewise.graph.partition import Partition
from edgewise.structure.adjacency import Adjacency
from edgewise.structure.ids import as_count
from edgewise.structure.ranges import ranks


def unbatch(g: DGLGraph, node_split: Any = None, edge_split: Any = None) -> list[DGLGraph]:
    """The graphs of a batch. The splits, as for `set_batch_num_nodes`, replace its own sizes."""
    g = g.__copy__()
    if node_split is not None:
        g.set_batch_num_nodes(node_split)
    if edge_split is not None:
        g.set_batch_num_edges(edge_split)
    nodes, edges = _partitions(g, "unbatch")
    node_frames = [_split_frame(*pair) for pair in zip(g._node_frames, nodes, strict=True)]
    edge_frames = [_split_frame(*pair) for pair in zip(g._edge_frames, edges, strict=True)]
    adjacencies = []
    for adjacency, partition, (u, v) in zip(g._adjacencies, edges, g._schema.ends, strict=True):
        src, dst = adjacency.coo()
        pieces = zip(
            _split(_local_ids(src, partition, nodes[u]), partition),
            _split(_local_ids(dst, partition, nodes[v]), partition),
            [frame.num_rows for frame in node_frames[u]],
            [frame.num_rows for frame in node_frames[v]],
            strict=True,
        )
        adjacencies.append([Adjacency.from_edges(*piece, adjacency.allowed) for piece in pieces])
    return [
        assemble(
            g._schema,
            [each[i] for each in adjacencies],
            [each[i] for each in node_frames],
            [each[i] for each in edge_frames],
        )
        for i in range(g.batch_size)
    ]


def slice_batch(g: DGLGraph, gid: int, store_ids: bool = False) -> DGLGraph:
    """One graph of a batch. `store_ids` keeps its ids in the batch as `NID` and `EID`."""
    gid = as_count(gid, "gid", "slice_batch")
    if gid >= g.batch_size:
        raise DGLError(f"slice_batch: graph {gid} is out of range for a batch of {g.batch_size}.")
    nodes, edges = ([_rows_of(p, gid) for p in each] for each in _partitions(g, "slice_batch"))
    adjacencies = []
    for adjacency, ids, (u, v) in zip(g._adjacencies, edges, g._schema.ends, strict=True):
        src, dst = adjacency.endpoints(ids)
        src, dst = _positions(src, nodes[u]), _positions(dst, nodes[v])
        sizes = len(nodes[u]), len(nodes[v])
        adjacencies.append(Adjacency.from_edges(src, dst, *sizes, adjacency.allowed))

    def take(frames: list[Frame], rows: list[Tensor], name: str) -> list[Frame]:
        taken = [frame.take(ids) for frame, ids in zip(frames, rows, strict=True)]
        for frame, ids in zip(taken, rows, strict=True) if store_ids else ():
            frame[name] = ids
        return taken

    node_frames, edge_frames = take(g._node_frames, nodes, NID), take(g._edge_frames, edges, EID)
    return assemble(g._schema, adjacencies, node_frames, edge_frames)


def _partitions(g: DGLGraph, caller: str) -> tuple[list[Partition], list[Partition]]:
    nodes = [g._node_partition(i) for i in range(len(g._node_frames))]
    edges = [g._edge_partition(i) for i in range(len(g._edge_frames))]
    if len(sizes := {len(partition.counts) for partition in nodes + edges}) > 1:
        raise DGLError(
            f"{caller}: the batch sizes of nodes and edges must match in length, but have lengths "
            f"{sorted(sizes)}. Set both, for every type."
        )
    return nodes, edges


def _split(rows: Tensor, partition: Partition) -> tuple[Tensor, ...]:
    order = partition.order()
    rows = rows if order is None else rows.index_select(0, order)
    return rows.split_with_sizes(partition.counts.tolist())


def _split_frame(frame: Frame, partition: Partition) -> list[Frame]:
    pieces = [Frame(n, frame.device, None, frame.initializers) for n in partition.counts.tolist()]
    for name, value in frame.columns.items():
        for piece, rows in zip(pieces, _split(value, partition), strict=True):
            piece.columns[name] = rows
    return pieces


def _local_ids(ends: Tensor, edges: Partition, nodes: Partition) -> Tensor:
    """Each edge's endpoint, numbered within its own graph."""
    owners = nodes.owners().index_select(0, ends)
    if not owners.equal(edges.owners()):
        raise _crossing()
    order = nodes.order()
    ends = ends if order is None else ranks(order, nodes.total).index_select(0, ends)
    starts = nodes.counts.cumsum(0, dtype=ends.dtype) - nodes.counts
    return ends - starts.index_select(0, owners)


def _rows_of(partition: Partition, gid: int) -> Tensor:
    counts = partition.counts
    if partition.scattered is not None:
        return (partition.scattered == gid).nonzero().squeeze(1).to(counts.dtype)
    start = int(counts[:gid].sum())
    return torch.arange(start, start + int(counts[gid]), dtype=counts.dtype, device=counts.device)


def _positions(ends: Tensor, nodes: Tensor) -> Tensor:
    positions = torch.searchsorted(nodes, ends)
    if not torch.cat([nodes, nodes.new_full((1,), -1)])[positions].equal(ends):
        raise _crossing()
    return positions.to(ends.dtype)


def _crossing() -> DGLError:
    return DGLError(
        "The batch sizes do not match the structure: an edge has an endpoint outside its own "
        "graph. Correct them with set_batch_num_nodes and set_batch_num_edges."
    )
