"""Merges parallel edges."""

import warnings
from typing import Literal, overload

from torch import Tensor

from edgewise._kernels.coalesce import Coalesced, coalesce
from edgewise._kernels.refusals import run_uncompiled
from edgewise.base import EID
from edgewise.errors import DGLError, DGLWarning
from edgewise.features.frame import Frame
from edgewise.features.lazy import rows_of
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of
from edgewise.ops.arguments import check_choice
from edgewise.ops.message import reduce_messages
from edgewise.structure.pairs import first_edges
from edgewise.structure.relation import Relation
from edgewise.structure.schema import CanonicalEtype
from edgewise.structure.topology import topology_of
from edgewise.transforms.extraction import refuse_block
from edgewise.transforms.rewiring import edges_like, rewired

WithMapping = tuple[DGLGraph, Tensor | dict[CanonicalEtype, Tensor]]
"""A graph, and the id in it of each edge of another."""


@overload
def to_simple(
    g: DGLGraph,
    return_counts: str | None = "count",
    writeback_mapping: Literal[False] = False,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    aggregator: str = "arbitrary",
) -> DGLGraph: ...
@overload
def to_simple(
    g: DGLGraph,
    return_counts: str | None = "count",
    *,
    writeback_mapping: Literal[True],
    copy_ndata: bool = True,
    copy_edata: bool = False,
    aggregator: str = "arbitrary",
) -> WithMapping: ...
@overload
def to_simple(
    g: DGLGraph,
    return_counts: str | None = "count",
    writeback_mapping: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    aggregator: str = "arbitrary",
) -> DGLGraph | WithMapping: ...
def to_simple(
    g: DGLGraph,
    return_counts: str | None = "count",
    writeback_mapping: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    aggregator: str = "arbitrary",
) -> DGLGraph | WithMapping:
    """Keep one edge for each pair of a source and a destination, in ascending order of the pairs.

    Args:
        g: The graph.
        return_counts: The edge feature that says how many edges each stands for, if any. Default:
            "count".
        writeback_mapping: Whether to return a pair, of the graph and each old edge's new id.
            Default: False.
        copy_ndata: Whether to keep the node features. Default: True.
        copy_edata: Whether to keep the edge features. Default: False.
        aggregator: How those of parallel edges combine: "sum", which makes integers and booleans
            int64; "mean"; or "arbitrary" for those of the first, whose id is then in `EID`.
            Default: "arbitrary".

    Returns:
        A new graph. With `writeback_mapping`, a pair of that and each old edge's new id.

    >>> dgl.to_simple(dgl.graph(([0, 0], [1, 1]))).edata["count"]
    tensor([2])
    """
    caller, topology = "to_simple", topology_of(g)
    refuse_block(g, caller)
    check_choice(aggregator, ("arbitrary", "sum", "mean"), "aggregator", caller)
    relations, frames, mappings = [], [], []
    for old, features in zip(topology.relations, edge_frames_of(g), strict=True):
        merged = coalesce(old)
        relations.append(edges_like(old, merged.src, merged.dst, caller))
        if not copy_edata:
            frames.append(Frame(merged.src.shape[0], old.device))
        elif aggregator == "arbitrary":
            frames.append(rows_of(features, merged.order[merged.starts[:-1]].long(), EID))
        else:
            columns = {k: merge_rows(merged, v, aggregator, k, caller) for k, v in features.items()}
            frames.append(Frame(merged.src.shape[0], old.device, columns))
        if return_counts is not None:
            frames[-1][return_counts] = merged.starts.diff()
        if writeback_mapping:
            mappings.append(merged.new_ids())
    simple = rewired(g, relations, frames, copy_ndata)
    if not writeback_mapping:
        return simple
    if any(members.scattered is not None for members in topology.node_members.values()):
        # The edges of such a stored batch have been grouped by graph since.
        pairs = zip(topology_of(simple).relations, topology.relations, strict=True)
        mappings = [first_edges(new, *old.coo()) for new, old in pairs]
    if len(mappings) == 1:
        return simple, mappings[0]
    return simple, dict(zip(g.canonical_etypes, mappings, strict=True))


def to_simple_graph(g: DGLGraph) -> DGLGraph:
    """The older name of `to_simple`.

    Args:
        g: The graph.

    Returns:
        A new graph. The given one is not changed.

    >>> dgl.to_simple_graph(dgl.graph(([0, 0], [1, 1]))).edata["count"]
    tensor([2])
    """
    run_uncompiled()
    warnings.warn("to_simple_graph is now named to_simple.", DGLWarning, stacklevel=2)
    return to_simple(g)


def merge_rows(merged: Coalesced, value: Tensor, reducer: str, name: str, caller: str) -> Tensor:
    """The "sum" or the "mean" of an edge feature over each group of parallel edges."""
    if reducer == "mean" and not value.is_floating_point():
        raise DGLError(
            f"{caller}: the edge feature {name!r} is {value.dtype}, which has no {reducer}. "
            "Convert it with .float(), or remove it."
        )
    groups = Relation("csc", merged.starts, merged.order, None, len(value), len(merged.src))
    return reduce_messages(groups, "copy", reducer, value, "u", caller=caller, names=(name, name))
