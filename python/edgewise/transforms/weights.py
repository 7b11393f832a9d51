"""Arithmetic on weighted adjacency matrices. The weights have gradients."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.coalesce import coalesce
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.sparse.matrix import SparseMatrix
from edgewise.sparse.sparse_product import spspmm
from edgewise.structure.relation import Relation
from edgewise.structure.schema import CanonicalEtype, Etype, Schema
from edgewise.structure.topology import Members, topology_of
from edgewise.transforms.extraction import refuse_block
from edgewise.transforms.rewiring import as_batch, edge_weights, edges_like
from edgewise.transforms.simple import merge_rows


def adj_product_graph(A: DGLGraph, B: DGLGraph, weight_name: str, etype: str = "_E") -> DGLGraph:
    """The graph of the product of two graphs' weighted adjacency matrices.

    Args:
        A: A graph with one relation.
        B: Another, whose sources are the destinations of `A`.
        weight_name: The edge feature with the weights, in both and in the result.
        etype: The name of the result's relation. Default: "_E".

    Returns:
        A graph from the sources of `A` to the destinations of `B`, with edges in ascending order of
        their ends, and no other features.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.edata["w"] = torch.tensor([2.0, 3.0, 4.0])
    >>> dgl.adj_product_graph(g, g, "w").edata["w"]
    tensor([6., 8.])
    """
    caller = "adj_product_graph"
    (u, _, _), (_, _, v) = _only_relation(A, caller), _only_relation(B, caller)
    first, second = topology_of(A).relations[0], topology_of(B).relations[0]
    if first.num_dst != second.num_src or (A.idtype, A.device) != (B.idtype, B.device):
        raise DGLError(
            f"{caller}: A has {first.num_dst} destinations with {first.idtype} ids on {A.device}, "
            f"but B has {second.num_src} sources with {second.idtype} ids on {B.device}."
        )
    if u == v and first.num_src != second.num_dst:
        raise DGLError(f"{caller}: A and B differ in their numbers of nodes of the type {u!r}.")
    product = spspmm(_matrix(A, weight_name, caller), _matrix(B, weight_name, caller))
    return _weighted((u, etype, v), product.relation, weight_name, product.val, (A, B))


def adj_sum_graph(graphs: Sequence[DGLGraph], weight_name: str) -> DGLGraph:
    """The graph of the sum of several graphs' weighted adjacency matrices.

    Args:
        graphs: Graphs with one relation and the same numbers of nodes.
        weight_name: The edge feature with the weights, in all and in the result.

    Returns:
        A graph with the types of the first, edges in ascending order of their ends, and no other
        features.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.edata["w"] = torch.tensor([2.0, 3.0, 4.0])
    >>> dgl.adj_sum_graph([g, g], "w").edata["w"]
    tensor([4., 6., 8.])
    """
    caller = "adj_sum_graph"
    if len(graphs) == 0:
        raise DGLError(f"{caller}: give a list of graphs that is not empty.")
    etype, *_ = (_only_relation(g, caller) for g in graphs)
    parts = [topology_of(g).relations[0] for g in graphs]
    if len(kinds := {(a.num_src, a.num_dst, a.idtype, a.device) for a in parts}) > 1:
        raise DGLError(
            f"{caller}: the graphs must match in their numbers of sources and destinations, id "
            f"type and device, but have {kinds}."
        )
    src, dst = map(torch.cat, zip(*[part.coo() for part in parts], strict=True))
    pairs = coalesce(edges_like(parts[0], src, dst, caller))
    weights = torch.cat([edge_weights(g, weight_name, caller) for g in graphs])
    sums = merge_rows(pairs, weights, "sum", weight_name, caller)
    relation = edges_like(parts[0], pairs.src, pairs.dst, caller)
    return _weighted(etype, relation, weight_name, sums, (graphs[0], graphs[0]))


def norm_by_dst(g: DGLGraph, etype: Etype | None = None) -> Tensor:
    """For each edge, 1 over the in-degree of its destination.

    Args:
        g: The graph.
        etype: The edge type. By default, the only one.

    Returns:
        A vector with a number for each edge.

    >>> dgl.norm_by_dst(dgl.graph(([0, 1], [2, 2])))
    tensor([0.5000, 0.5000])
    """
    relation = topology_of(g).relation(etype)
    return relation.degrees("v").reciprocal().index_select(0, relation.coo()[1])


def _only_relation(g: DGLGraph, caller: str) -> CanonicalEtype:
    refuse_block(g, caller)
    if len(topology_of(g).relations) != 1:
        raise DGLError(f"{caller}: each graph must have one edge type, but one has {g.etypes}.")
    return topology_of(g).schema.canonical_etypes[0]


def _matrix(g: DGLGraph, name: str, caller: str) -> SparseMatrix:
    return SparseMatrix(topology_of(g).relations[0], edge_weights(g, name, caller))


def _weighted(
    etype: CanonicalEtype,
    relation: Relation,
    name: str,
    weights: Tensor,
    origins: tuple[DGLGraph, DGLGraph],
) -> DGLGraph:
    """A graph of one relation, whose sources and destinations are those of `origins`."""
    ends = range(1 if etype[0] == etype[2] else 2)
    g = assemble(
        Schema([etype[2 * end] for end in ends], [etype]),
        [relation],
        [Frame(relation.sizes[end], relation.device) for end in ends],
        [Frame(relation.num_edges, relation.device, {name: weights})],
    )
    members: Members = {}
    for end in ends:
        origin = topology_of(origins[end])
        found = origin.node_members.get(origin.schema.ends[0][end])
        if found is None or origin.batch_size != origins[0].batch_size:
            return g
        members[end] = found
    return as_batch(g, members)
