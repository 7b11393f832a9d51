"""Graphs whose edges stand for walks of several edges in another graph."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.backend import converts_natively
from edgewise._kernels.consecutive import consecutive_edges
from edgewise._kernels.devices import CPU
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.structure.capacity import Rows, check_product_room, check_room, total_memory
from edgewise.structure.ids import as_count, check_fits
from edgewise.structure.ranges import expand_rows
from edgewise.structure.relation import Relation
from edgewise.structure.schema import HOMOGENEOUS, Etype
from edgewise.structure.topology import topology_of
from edgewise.transforms.extraction import refuse_block
from edgewise.transforms.rewiring import as_batch, edges_like, retyped, square_relation
from edgewise.transforms.sparse_matrices import scipy_matrix

if TYPE_CHECKING:
    from scipy.sparse import spmatrix

# Walks are counted one step at a time up to this length, and after it by squaring the matrix.
_MOST_STEPS = 64


def line_graph(g: DGLGraph, backtracking: bool = True, shared: bool = False) -> DGLGraph:
    """Make a node of each edge, joined to every other edge that starts where it ends.

    Args:
        g: A homogeneous graph.
        backtracking: Whether an edge is joined to those that lead straight back. Default: True.
        shared: Whether the nodes get the features of the edges. Default: False.

    Returns:
        A new graph. The given one is not changed.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.line_graph(g).edges()
    (tensor([0, 0]), tensor([1, 2]))
    """
    old = square_relation(g, "line_graph")
    is_native = old.is_plain() and converts_natively(old.flatten()[1])
    find = consecutive_edges if is_native else _consecutive_edges
    sizes, frame = (old.num_edges, old.num_edges), edge_frames_of(g)[0]
    relation = Relation.from_edges(*find(old, backtracking), *sizes)
    lines = assemble(HOMOGENEOUS, [relation], [frame.clone() if shared else frame.blank()])
    return as_batch(lines, topology_of(g).edge_members)


def khop_adj(g: DGLGraph, k: int) -> Tensor:
    """The dense float32 matrix whose entry (u, v) counts the walks of `k` edges from u to v.

    Args:
        g: A homogeneous graph.
        k: The number of edges in a walk.

    Returns:
        A matrix of (nodes, nodes).

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.khop_adj(g, 2)[0]
    tensor([0., 0., 1., 1.])
    """
    relation = square_relation(g, "khop_adj")
    check_room(relation.num_src**2, 4, "entries", CPU, "khop_adj")
    walks = _power(scipy_matrix(relation, np.float64), k, "khop_adj")
    walks.data = walks.data.astype(np.float32)  # astype of the matrix would sort it
    return torch.from_numpy(walks.toarray()).to(g.device)


def khop_graph(g: DGLGraph, k: int, copy_ndata: bool = True) -> DGLGraph:
    """The graph with an edge from u to v for each walk from u to v.

    Args:
        g: A homogeneous graph.
        k: The number of edges in a walk.
        copy_ndata: Whether to keep the node features. Default: True.

    Returns:
        A new graph. The given one is not changed.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.khop_graph(g, 2).num_edges()
    2
    """
    old = square_relation(g, "khop_graph")
    # Counts in floats cannot wrap round.
    step, k = scipy_matrix(old, np.float64), as_count(k, "k", "khop_graph")
    if 1 < k <= _MOST_STEPS:
        from_each = np.ones(old.num_src)
        for _ in range(k):
            from_each = step @ from_each
        _check_walks(from_each.sum(), old)
    walks = _power(step, k, "khop_graph").tocoo()
    _check_walks(walks.data.sum(), old)
    repeats = walks.data.astype(np.int64)
    src, dst = (torch.from_numpy(ids.repeat(repeats)) for ids in (walks.row, walks.col))
    frame = node_frames_of(g)[0].clone() if copy_ndata else node_frames_of(g)[0].blank()
    result = assemble(HOMOGENEOUS, [edges_like(old, src, dst, "khop_graph")], [frame])
    return as_batch(result, topology_of(g).node_members)


def metapath_reachable_graph(g: DGLGraph, metapath: Sequence[Etype]) -> DGLGraph:
    """Join u to v wherever a walk along some edge types leads from u to v.

    Args:
        g: The graph.
        metapath: The edge types, in order.

    Returns:
        A graph with the first and the last node type, their features, and the edge type "_E".

    >>> g = dgl.heterograph({("a", "r", "b"): ([0], [0]), ("b", "s", "c"): ([0], [1])})
    >>> dgl.metapath_reachable_graph(g, ["r", "s"]).canonical_etypes
    [('a', '_E', 'c')]
    """
    u, relation, v = reachable(g, metapath, "metapath_reachable_graph")
    return retyped(g, {(u, "_E", v): (relation, None)}, list({u, v}))


def reachable(g: DGLGraph, metapath: Sequence[Etype], caller: str) -> tuple[str, Relation, str]:
    """(first node type, the pairs that the metapath joins in ascending order, last node type)."""
    refuse_block(g, caller)
    if isinstance(metapath, str) or len(metapath) == 0:
        raise DGLError(f"{caller}: give a list of one or more edge types, not {metapath!r}.")
    etypes = [g.canonical_etypes[g.get_etype_id(etype)] for etype in metapath]
    for before, after in pairwise(etypes):
        if before[2] != after[0]:
            raise DGLError(f"{caller}: {after} does not start at the type where {before} ends.")
    # Transposing the product at the end sorts its rows, in linear time.
    steps = [topology_of(g).relation(etype).reversed() for etype in etypes]
    product = scipy_matrix(steps[0], bool).tocsr()
    for step in steps[1:]:
        product = _product(scipy_matrix(step, bool), product, caller)
    pairs = product.tocsc()
    check_fits(pairs.nnz, g.idtype, "edges", caller)
    indptr, dst = (
        torch.from_numpy(a).to(g.device, g.idtype) for a in (pairs.indptr, pairs.indices)
    )
    src = torch.repeat_interleave(indptr.diff(), output_size=pairs.nnz)
    return etypes[0][0], Relation.from_edges(src, dst, *pairs.shape[::-1]), etypes[-1][2]


def _consecutive_edges(old: Layouts, backtracking: bool) -> tuple[Tensor, Tensor]:
    """`consecutive_edges` for any device."""
    (src, dst), (indptr, targets, ids) = old.coo(), old.csr()
    first, positions = expand_rows(indptr, dst, old.num_edges)
    second = positions if ids is None else ids.index_select(0, positions)
    # Only a loop follows itself, and that is a case of leading back.
    if not backtracking or is_tracing() or bool((src == dst).any()):
        is_kept = (
            first != second
            if backtracking
            else src.index_select(0, first) != targets.index_select(0, positions)
        )
        kept = is_kept.nonzero().squeeze(1)
        first, second = first.index_select(0, kept), second.index_select(0, kept)
    check_fits(first.shape[0], old.idtype, "edges", "line_graph")
    return first.to(old.idtype), second.to(old.idtype)


def _check_walks(count: float, relation: Relation) -> None:
    check_fits(
        int(count) if math.isfinite(count) else 2**64, relation.idtype, "edges", "khop_graph"
    )
    check_room(count, 2 * relation.idtype.itemsize, "edges", CPU, "khop_graph")


def _power(matrix: "spmatrix", k: int, caller: str) -> "spmatrix":
    """By repeated squaring, so that each product is checked."""
    if (k := as_count(k, "k", caller)) <= 1:
        return matrix**k
    half = _power(matrix, k // 2, caller)
    return _product(_product(matrix, half, caller) if k % 2 else half, half, caller)


def _product(left: "spmatrix", right: "spmatrix", caller: str) -> "spmatrix":
    left, right = left.tocsr(), right.tocsr()
    width, item_bytes = right.shape[1], 8 + right.dtype.itemsize
    if left.shape[0] * width * item_bytes > total_memory(CPU):
        factors = Rows(left.indptr, left.indices), Rows(right.indptr, right.indices)
        check_product_room(*factors, width, item_bytes, CPU, caller)
    return left @ right
