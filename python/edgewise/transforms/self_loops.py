"""Adds and removes edges from a node to itself."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import cast

import torch

from edgewise.base import EID, ETYPE
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.mutation import insert_edges
from edgewise.graph.parts import edge_frames_of
from edgewise.ops.generalized import REDUCERS
from edgewise.ops.message import reduce_messages
from edgewise.structure.schema import Etype
from edgewise.structure.topology import topology_of
from edgewise.transforms.editing import remove_edges


def add_self_loop(
    g: DGLGraph,
    edge_feat_names: Sequence[str] | None = None,
    fill_data: float | str | None = 1.0,
    etype: Etype | None = None,
) -> DGLGraph:
    """A copy with one more loop at every node, whether or not it has one.

    The loops follow the other edges; in a batch, those of their own graph.

    Args:
        g: The graph.
        edge_feat_names: The edge features that take `fill_data`, by default all. Initializers fill
            the others. An edge type may stand in this place, as it did before DGL 1.0.
        fill_data: A number, which each of those features must be able to hold; or the "sum",
            "mean", "max" or "min" over a node's incoming edges. A sum makes integers int64.
            Default: 1.0.
        etype: The relation that gets the loops. By default, the only one.

    Returns:
        A new graph. The given one is not changed.

    >>> dgl.add_self_loop(dgl.graph(([0], [1]))).edges()
    (tensor([0, 0, 1]), tensor([1, 0, 1]))
    """
    caller = "add_self_loop"
    if etype is None and edge_feat_names in (*g.etypes, *g.canonical_etypes):
        etype, edge_feat_names = cast(Etype, edge_feat_names), None
    type_id = _loop_type(g, etype, caller)
    topology, looped = topology_of(g), g.clone()
    relation, frame = topology.relations[type_id], edge_frames_of(looped)[type_id]
    if not (fill_data is None or isinstance(fill_data, Real) or fill_data in REDUCERS):
        raise DGLError(f"{caller}: fill_data must be a number or in {REDUCERS}: {fill_data!r}.")
    data = {}
    for name in frame if edge_feat_names is None else edge_feat_names:
        value = frame[name]
        if isinstance(fill_data, str):
            data[name] = reduce_messages(
                relation, "copy", fill_data, value, "e", caller=caller, names=(name, name)
            )
            frame[name] = value.to(data[name].dtype)
        elif fill_data is None:
            continue
        elif _can_hold(value.dtype, fill_data):
            data[name] = value.new_full((relation.num_dst, *value.shape[1:]), fill_data)
        elif edge_feat_names is not None or name not in (EID, ETYPE):  # Those are not the user's.
            raise DGLError(
                f"{caller}: the edge feature {name!r} is {value.dtype}, which cannot hold "
                f"fill_data={fill_data}. Convert it, or leave it out of edge_feat_names."
            )
    nodes, (u, v) = topology.arange(relation.num_dst), topology.schema.ends[type_id]
    if g.is_block and relation.num_src < relation.num_dst:
        looped.add_edges(nodes, nodes, data, etype)
    else:
        members = topology.node_members.get(v) if u == v else None
        insert_edges(looped, type_id, (nodes, nodes), data, members)
    return looped


def remove_self_loop(g: DGLGraph, etype: Etype | None = None) -> DGLGraph:
    """A copy of `g` whose relation `etype` has no edge from a node to itself.

    Args:
        g: The graph.
        etype: The edge type. By default, the only one.

    Returns:
        A new graph. The given one is not changed.

    >>> dgl.remove_self_loop(dgl.graph(([0, 0], [0, 1]))).edges()
    (tensor([0]), tensor([1]))
    """
    src, dst = topology_of(g).relations[_loop_type(g, etype, "remove_self_loop")].coo()
    return remove_edges(g, (src == dst).nonzero().squeeze(1), etype)


def _loop_type(g: DGLGraph, etype: Etype | None, caller: str) -> int:
    type_id = g.get_etype_id(etype)
    src_type, _, dst_type = g.canonical_etypes[type_id]
    if src_type != dst_type:
        raise DGLError(
            f"{caller}: edges from {src_type!r} to {dst_type!r} cannot be loops. "
            "Choose an edge type within one node type."
        )
    return type_id


def _can_hold(dtype: torch.dtype, number: float) -> bool:
    if dtype.is_floating_point or dtype.is_complex:
        return not torch.finfo(dtype).max < abs(number) < math.inf
    if dtype == torch.bool:
        return number in (0, 1)
    return torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max and number == int(number)
