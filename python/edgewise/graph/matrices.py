"""A relation as a sparse matrix: our own, torch's or scipy's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from edgewise._deprecation import warn_removed
from edgewise._kernels.devices import Device, require_device
from edgewise._kernels.refusals import check_traceable, forbid_tracing, run_uncompiled
from edgewise.errors import DGLError
from edgewise.sparse.matrix import SparseMatrix, check_values
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Etype

if TYPE_CHECKING:
    from scipy.sparse import spmatrix

    from edgewise.graph.dglgraph import DGLGraph

_OLD_KEYWORDS = ("transpose", "ctx", "scipy_fmt")


def by_either_signature(
    g: DGLGraph, caller: str, given: list[Any], named: dict[str, Any]
) -> SparseMatrix | Tensor | spmatrix:
    """`DGLGraph.adj`, or `adj_external` if the arguments are those that it had before DGL 1.1."""
    while given and given[-1] is None:
        given.pop()
    if (given and isinstance(given[0], bool)) or any(name in _OLD_KEYWORDS for name in named):
        warn_removed(f"{caller}(transpose, ctx, scipy_fmt)", "Use adj_external.", depth=2)
        return g.adj_external(*given, **named)
    return adj(g, *given, **named)


def adj(g: DGLGraph, etype: Etype | None = None, eweight_name: str | None = None) -> SparseMatrix:
    """See `DGLGraph.adj`."""
    type_id = g._graph.schema.etype_id(etype)
    relation = g._graph.relations[type_id]
    if eweight_name is None:
        return SparseMatrix(relation, torch.ones(relation.num_edges, device=g.device))
    weights = g._edge_frames[type_id][eweight_name]
    check_values(weights, relation, "adj")
    return SparseMatrix(relation, weights.clone())  # Writes to `val` must spare the graph.


def torch_adjacency(relation: Relation, transpose: bool, device: Device) -> Tensor:
    """A torch sparse tensor on `device`, with a row per source unless `transpose`."""
    _forbid_traced(relation)
    step = -1 if transpose else 1
    rows, columns = relation.coo()[::step]
    shape = (relation.num_src, relation.num_dst)[::step]
    return _sparse(rows, columns, torch.ones(rows.shape[0]), shape, device, "adj_external")


def scipy_adjacency(
    relation: Relation, transpose: bool, fmt: str, edge_ids: bool = False
) -> spmatrix:
    """A scipy matrix in the format `fmt`, whose entries are 1 or, if asked for, the `edge_ids`."""
    from scipy import sparse

    _forbid_traced(relation)
    if fmt not in ("coo", "csr"):
        raise DGLError(f"adj_external: scipy_fmt must be 'coo' or 'csr', not {fmt!r}.")
    step = -1 if transpose else 1
    shape = (relation.num_src, relation.num_dst)[::step]
    grouped = "csc" if transpose else "csr"
    if not edge_ids:
        values = torch.ones(relation.num_edges, dtype=relation.idtype)
    else:
        values = relation.all_edge_ids() if fmt == "coo" else relation.stored(grouped)[2]
    # scipy sorts and merges entries in place, so it must not share our tensors.
    if fmt == "coo":
        rows, columns = relation.coo()[::step]
        return sparse.coo_matrix(
            (_array(values), (_array(rows), _array(columns))), shape, copy=True
        )
    indptr, indices, _ = getattr(relation, grouped)()
    return sparse.csr_matrix((_array(values), _array(indices), _array(indptr)), shape, copy=True)


def incidence(relation: Relation, typestr: str, device: Device) -> Tensor:
    """See `DGLGraph.inc`."""
    _forbid_traced(relation)
    (src, dst), ids = relation.coo(), relation.all_edge_ids()
    if typestr in ("in", "out"):
        nodes, count = (dst, relation.num_dst) if typestr == "in" else (src, relation.num_src)
        return _sparse(nodes, ids, torch.ones(len(ids)), (count, len(ids)), device, "inc")
    if typestr != "both":
        raise DGLError(f"inc: typestr must be 'in', 'out' or 'both', not {typestr!r}.")
    if relation.num_src != relation.num_dst:
        raise DGLError("inc: 'both' needs as many source nodes as destination nodes.")
    kept = ids[src != dst]
    signs = torch.tensor([-1.0, 1.0]).repeat_interleave(len(kept))
    nodes = torch.cat(relation.endpoints(kept))
    return _sparse(nodes, kept.repeat(2), signs, (relation.num_src, len(ids)), device, "inc")


def _forbid_traced(relation: Relation) -> None:
    way_round = "Use g.adj(), or dgl.ops."
    run_uncompiled(way_round)
    if not relation.has_plain_ids:
        forbid_tracing(way_round)


def _array(values: Tensor) -> np.ndarray:
    if type(values) is not Tensor:  # as under export, even for a graph that the model holds
        check_traceable()
    return values.numpy(force=True)


def _sparse(
    rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, ...], ctx: Device, caller: str
) -> Tensor:
    indices, device = torch.stack([rows, columns]).long(), require_device(ctx, caller)
    return torch.sparse_coo_tensor(
        indices.to(device), values.to(device, torch.float32), shape, check_invariants=True
    )
