"""Ids of one type or of several, and one numbering for the nodes of all types."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch import Tensor

from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.frame import Frame
from edgewise.graph.schema import HOMOGENEOUS, CanonicalEtype
from edgewise.structure.adjacency import Adjacency
from edgewise.transforms.extraction import by_type


def nodes_by_type(g: DGLGraph, nodes: Any, caller: str) -> dict[str, Tensor]:
    """Checked node ids by type. Without a dict, the graph must have one node type."""
    given = by_type(nodes, g.ntypes, g.get_ntype_id, "the nodes", caller)
    return {
        g.ntypes[i]: g._ids(ids, g._node_frames[i].num_rows, "the nodes", caller)
        for i, ids in given.items()
    }


def edges_by_type(g: DGLGraph, edges: Any, caller: str) -> dict[CanonicalEtype, Tensor]:
    """Checked edge ids by canonical type. Without a dict, the graph must have one edge type."""
    given = by_type(edges, g.canonical_etypes, g.get_etype_id, "the edges", caller)
    return {
        g.canonical_etypes[i]: g._ids(ids, g._edge_frames[i].num_rows, "the edges", caller)
        for i, ids in given.items()
    }


def untyped(g: DGLGraph) -> DGLGraph:
    """The structure without types. The nodes of each type follow those of the type before."""
    if g.is_homogeneous:
        return assemble(HOMOGENEOUS, g._adjacencies, [g._node_frames[0].blank()])
    *starts, count = _starts(g)
    pairs = [
        torch.stack([ids.long() + starts[i] for ids, i in zip(adjacency.coo(), ends, strict=True)])
        for adjacency, ends in zip(g._adjacencies, g._schema.ends, strict=True)
    ]
    src, dst = torch.cat(pairs, 1)
    adjacency = Adjacency.from_edges(src, dst, count, count)
    return assemble(HOMOGENEOUS, [adjacency], [Frame(count, g.device)])


def retyped(g: DGLGraph, nodes: Tensor) -> dict[str, Tensor]:
    """The nodes of `untyped(g)` as nodes of `g`."""
    if len(g.ntypes) == 1:
        return {g.ntypes[0]: nodes}
    return {
        ntype: nodes[(nodes >= start) & (nodes < stop)] - start
        for ntype, (start, stop) in zip(g.ntypes, itertools.pairwise(_starts(g)), strict=True)
    }


def _starts(g: DGLGraph) -> list[int]:
    return [0, *itertools.accumulate(frame.num_rows for frame in g._node_frames)]
