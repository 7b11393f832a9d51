"""A graph as the tuples that the file reader gives and the file writer takes."""

from collections.abc import Sequence
from typing import Any

from edgewise._kernels.backend import FORMATS
from edgewise._kernels.files import (
    FORMAT_NAMES,
    GraphRecord,
    LayoutRecord,
    RelationRecord,
    RowsRecord,
)
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.frame import Frame
from edgewise.graph.partition import Partition
from edgewise.graph.schema import Schema
from edgewise.graph.stored import stored_schema
from edgewise.structure.adjacency import Adjacency

_ALLOWED = [tuple(name for name, i in FORMATS.items() if bits >> i & 1) for bits in range(8)]


def record_of(graph: DGLGraph, formats: Sequence[str]) -> GraphRecord:
    """Without `formats`, each relation has the one that it was made in, with its order of rows."""
    schema = graph._schema
    nodes = [
        _rows(schema.ntypes[i], frame, graph._node_partitions.get(i))
        for i, frame in enumerate(graph._node_frames)
    ]
    relations: list[RelationRecord] = []
    for i, adjacency in enumerate(graph._adjacencies):
        name = schema.canonical_etypes[i][1]
        edges = _rows(name, graph._edge_frames[i], graph._edge_partitions.get(i))
        layouts = [_layout(adjacency, each) for each in formats or (adjacency.layout,)]
        allowed = sum([1 << FORMATS[each] for each in adjacency.allowed])
        relations.append((edges, *schema.ends[i], layouts, allowed))
    return nodes, relations, schema.num_srctypes


def _rows(name: str, frame: Frame, partition: Partition | None) -> RowsRecord:
    if partition is None:
        return name, frame.num_rows, dict(frame.columns), None, None
    return name, frame.num_rows, dict(frame.columns), partition.counts, partition.scattered


def _layout(adjacency: Adjacency, name: str) -> LayoutRecord:
    tensors = adjacency.formats.get(name)
    if tensors is None:
        adjacency.require((name,), "save_graphs")
        tensors = getattr(adjacency, name)()
    return FORMATS[name], tensors[0], tensors[1], None if name == "coo" else tensors[2]


class GraphBuilder:
    """Makes the graphs of one file from checked records. Those of equal types share a schema."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._schemas: dict[Any, Schema] = {}

    def __call__(self, record: GraphRecord) -> DGLGraph:
        nodes, relations, num_srctypes = record
        types = (
            tuple([rows[0] for rows in nodes]),
            tuple([(u, rows[0], v) for rows, u, v, _, _ in relations]),
            num_srctypes,
        )
        if (schema := self._schemas.get(types)) is None:
            schema = self._schemas[types] = stored_schema(*types, self._file)
        adjacencies = [
            _adjacency(layouts, nodes[u][1], nodes[v][1], _ALLOWED[allowed])
            for _, u, v, layouts, allowed in relations
        ]
        edges, device = [relation[0] for relation in relations], adjacencies[0].device
        graph = assemble(
            schema,
            adjacencies,
            [Frame(rows[1], device, rows[2]) for rows in nodes],
            [Frame(rows[1], device, rows[2]) for rows in edges],
        )
        graph._node_partitions, graph._edge_partitions = _partitions(nodes), _partitions(edges)
        return graph


def _adjacency(
    layouts: list[LayoutRecord], num_src: int, num_dst: int, allowed: Sequence[str]
) -> Adjacency:
    if len(layouts) == 1:
        number, first, second, edge_ids = layouts[0]
        return Adjacency(FORMAT_NAMES[number], first, second, edge_ids, num_src, num_dst, allowed)
    formats = {
        FORMAT_NAMES[number]: tensors[:2] if number == FORMATS["coo"] else tensors
        for number, *tensors in layouts
    }
    return Adjacency.from_formats(formats, num_src, num_dst, allowed)


def _partitions(types: list[RowsRecord]) -> dict[int, Partition]:
    return {
        i: Partition(counts, total, owners)
        for i, (_, total, _, counts, owners) in enumerate(types)
        if counts is not None
    }
