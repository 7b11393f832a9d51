"""The ways to make a `FusedCSCSamplingGraph`."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from edgewise._kernels.sampling.gather import gather_rows
from edgewise.features.frame import Frame, Scheme
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.graphbolt import shared_memory
from edgewise.graphbolt.fused_arrays import ORIGINAL_EDGE_ID, FusedArrays
from edgewise.graphbolt.fused_graph import FusedCSCSamplingGraph
from edgewise.graphbolt.type_keys import etype_tuple_to_str
from edgewise.structure.ids import ID_LIMITS
from edgewise.structure.relation import Relation
from edgewise.structure.topology import Topology, topology_of
from edgewise.transforms.extraction import refuse_block


def fused_csc_sampling_graph(
    csc_indptr: Tensor,
    indices: Tensor,
    node_type_offset: Tensor | None = None,
    type_per_edge: Tensor | None = None,
    node_type_to_id: dict[str, int] | None = None,
    edge_type_to_id: dict[str, int] | None = None,
    node_attributes: dict[str, Tensor] | None = None,
    edge_attributes: dict[str, Tensor] | None = None,
) -> FusedCSCSamplingGraph:
    """A graph to sample, which shares these tensors. Nodes are numbered one type after the other.

    Args:
        csc_indptr: Where the in-edges of each node start, and where the last end.
        indices: The source of each edge.
        node_type_offset: The first node of each type, and then the number of nodes. By default
            there are no types.
        type_per_edge: The id of each edge's type. They must ascend among the edges of one node. By
            default there are no types.
        node_type_to_id: The id of each node type, from 0. By default there are no types.
        edge_type_to_id: The same for each edge type "source:name:destination". By default there are
            no types.
        node_attributes: Tensors with a row for each node, such as times. By default there are none.
        edge_attributes: Tensors in the order of `indices`, such as weights. That under
            `ORIGINAL_EDGE_ID` has the id of each edge, which is otherwise its place. By default
            there are none.

    Returns:
        The graph.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.fused_csc_sampling_graph(torch.tensor([0, 2, 3]), torch.tensor([0, 1, 0]))
    >>> graph.num_nodes, graph.num_edges
    (2, 3)
    """
    types = (node_type_offset, type_per_edge, node_type_to_id, edge_type_to_id)
    arrays = FusedArrays(csc_indptr, indices, *types, node_attributes, edge_attributes)
    return FusedCSCSamplingGraph(arrays)


def load_from_shared_memory(shared_memory_name: str) -> FusedCSCSamplingGraph:
    """The graph that any process of this user has copied to shared memory.

    Args:
        shared_memory_name: The name that `copy_to_shared_memory` was given.

    Returns:
        A graph over the same memory.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> import os
    >>> shared = graph.copy_to_shared_memory(f"ring-{os.getpid()}")
    >>> gb.load_from_shared_memory(f"ring-{os.getpid()}").num_edges
    3
    """
    return FusedCSCSamplingGraph(shared_memory.attach(shared_memory_name))


def from_dglgraph(
    g: DGLGraph, is_homogeneous: bool = False, include_original_edge_id: bool = False
) -> FusedCSCSamplingGraph:
    """A graph to sample. The features that all types have become its attributes.

    Args:
        g: The graph.
        is_homogeneous: Whether to leave out the types, so that seeds are tensors and not dicts.
            Default: False.
        include_original_edge_id: Whether the edges' ids are also the attribute `ORIGINAL_EDGE_ID`.
            Samples have them either way. Default: False.

    Returns:
        A `FusedCSCSamplingGraph`.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> graph.in_subgraph(torch.tensor([1])).sampled_csc.indices
    tensor([0])
    """
    topology = topology_of(g, "from_dglgraph")
    refuse_block(g, "from_dglgraph")
    attributes = _common(node_frames_of(g)), _common(edge_frames_of(g))
    arrays = fuse(topology, not is_homogeneous, *attributes, torch.int64)
    return FusedCSCSamplingGraph(showing_edge_ids(arrays) if include_original_edge_id else arrays)


def fuse(
    topology: Topology,
    keeps_types: bool,
    node_attributes: Mapping[str, Sequence[Tensor]],
    edge_attributes: Mapping[str, Sequence[Tensor]],
    type_dtype: torch.dtype,
) -> FusedArrays:
    """All relations of `topology` as one. Each attribute has a tensor for each type."""
    schema, device = topology.schema, topology.device
    starts = [0, *itertools.accumulate(topology.node_counts)]
    fits = max(starts[-1], sum(topology.edge_counts)) < ID_LIMITS[topology.idtype]
    idtype = topology.idtype if fits else torch.int64
    whole = topology.relations[0]
    if not schema.is_homogeneous:
        ends = [
            [ids.to(idtype) + starts[i] for ids, i in zip(relation.coo(), types, strict=True)]
            for relation, types in zip(topology.relations, schema.ends, strict=True)
        ]
        src, dst = map(torch.cat, zip(*ends, strict=True))
        whole = Relation.from_edges(src, dst, starts[-1], starts[-1])
    # The sort is stable, so the edges of each node stay in the order of their types.
    indptr, indices, order = whole.csc()

    def by_edge(parts: Sequence[Tensor]) -> Tensor:
        return _joined(parts) if order is None else gather_rows(_joined(parts), order)

    counts = topology.edge_counts
    arrays = FusedArrays(
        indptr,
        indices,
        node_attributes={name: _joined(parts) for name, parts in node_attributes.items()},
        edge_attributes={name: by_edge(parts) for name, parts in edge_attributes.items()},
        edge_ids=order if len(counts) == 1 else by_edge([topology.arange(n) for n in counts]),
    )
    if not keeps_types:
        return arrays
    types = [torch.full((n,), i, dtype=type_dtype, device=device) for i, n in enumerate(counts)]
    return dataclasses.replace(
        arrays,
        node_type_offset=torch.tensor(starts, dtype=idtype, device=device),
        type_per_edge=by_edge(types),
        node_type_to_id={ntype: i for i, ntype in enumerate(schema.ntypes)},
        edge_type_to_id={etype_tuple_to_str(etype): i for etype, i in schema.edge_ids.items()},
    )


def showing_edge_ids(arrays: FusedArrays) -> FusedArrays:
    """`arrays` with the ids of the edges as an attribute."""
    ids, like = arrays.edge_ids, arrays.indices
    ids = torch.arange(len(like), dtype=like.dtype, device=like.device) if ids is None else ids
    attributes = {**(arrays.edge_attributes or {}), ORIGINAL_EDGE_ID: ids}
    return dataclasses.replace(arrays, edge_attributes=attributes, edge_ids=None)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(tuple(parts))


def _common(frames: list[Frame]) -> dict[str, list[Tensor]]:
    """The features that every frame has, with rows of one shape and dtype."""
    names = [name for name in frames[0] if all(name in frame for frame in frames)]
    found = {name: [frame[name] for frame in frames] for name in names}
    return {name: parts for name, parts in found.items() if len(set(map(Scheme.of, parts))) == 1}
