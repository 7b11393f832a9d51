"""Behind the methods of SparseMatrix that choose rows (`dim` 0) or columns (1)."""

import operator

import torch
from torch import Tensor

from edgewise._kernels.rows import copy_rows_with_values
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.sampling.neighbors import Rule, pick
from edgewise.errors import DGLError
from edgewise.random import next_key
from edgewise.sparse.matrix import SparseMatrix, as_dim, from_entries
from edgewise.structure.ids import IdArray, as_ids, check_range
from edgewise.structure.ranges import ranks
from edgewise.structure.relation import Relation


def index_select(matrix: SparseMatrix, dim: int, index: IdArray) -> SparseMatrix:
    """See `SparseMatrix.index_select`."""
    dim = as_dim(dim, "index_select")
    ids = _ids(matrix, dim, index, "index_select")
    relation, name = matrix.relation, matrix.grouped(dim)
    if (copied := copy_rows_with_values(relation, name, ids, matrix.val)) is not None:
        return _from_groups(matrix, dim, *copied)
    indptr, others, places = relation.rows(name, ids)
    return _from_groups(matrix, dim, indptr, others, gather_rows(matrix.val, places))


def range_select(matrix: SparseMatrix, dim: int, index: slice) -> SparseMatrix:
    """See `SparseMatrix.range_select`."""
    dim = as_dim(dim, "range_select")
    if not isinstance(index, slice):
        raise DGLError(f"range_select: index must be a slice, but is {type(index).__name__}.")
    chosen = range(matrix.shape[dim])[index]
    if chosen.step != 1 or not chosen:
        ids = torch.arange(len(chosen), device=matrix.device) * chosen.step + chosen.start
        return index_select(matrix, dim, ids)
    indptr, others, places = matrix.compressed(dim)
    indptr = indptr[chosen.start : chosen.stop + 1]
    run = slice(int(indptr[0]), int(indptr[-1]))
    val = matrix.val[run] if places is None else gather_rows(matrix.val, places[run])
    return _from_groups(matrix, dim, indptr - run.start, others[run], val)


def sample(
    matrix: SparseMatrix,
    dim: int,
    fanout: int,
    ids: IdArray | None = None,
    replace: bool = False,
    bias: bool = False,
) -> SparseMatrix:
    """See `SparseMatrix.sample`."""
    dim, fanout = as_dim(dim, "sample"), operator.index(fanout)
    if not -1 <= fanout < 2**63:
        raise DGLError(f"sample: fanout must be -1 or more and fit int64, but is {fanout}.")
    if bias and matrix.val.dim() > 1:
        raise DGLError("sample: bias needs values that are numbers, but they are vectors.")
    if ids is None:
        ids = torch.arange(matrix.shape[dim], device=matrix.device)
    weights = matrix.val.detach().contiguous() if bias else None
    rule = Rule(fanout, "replace" if replace else "distinct", next_key(per_rank=True), weights)
    picks = pick(
        matrix.relation, matrix.grouped(dim), _ids(matrix, dim, ids, "sample"), rule, "sample"
    )
    val = gather_rows(matrix.val, picks.edge_ids())
    return _from_groups(matrix, dim, picks.offsets.to(picks.nodes.dtype), picks.nodes, val)


def compact(
    matrix: SparseMatrix, dim: int, leading_indices: IdArray | None = None
) -> tuple[SparseMatrix, Tensor]:
    """See `SparseMatrix.compact`."""
    dim, ends, shape = as_dim(dim, "compact"), list(matrix.ends()), list(matrix.shape)
    leading = _ids(matrix, dim, () if leading_indices is None else leading_indices, "compact")
    if len(leading.unique()) != len(leading):
        raise DGLError("compact: leading_indices holds an index twice.")
    used = torch.zeros(shape[dim], dtype=torch.bool, device=matrix.device)
    used.index_fill_(0, ends[dim].long(), True).index_fill_(0, leading.long(), False)
    kept = torch.cat([leading, used.nonzero().squeeze(1).to(leading.dtype)])
    ends[dim], shape[dim] = ranks(kept, shape[dim]).index_select(0, ends[dim]), len(kept)
    return from_entries(ends[0], ends[1], matrix.val, shape), kept


def _from_groups(
    source: SparseMatrix, dim: int, indptr: Tensor, others: Tensor, val: Tensor
) -> SparseMatrix:
    relation = Relation("csr", indptr, others, None, indptr.shape[0] - 1, source.shape[1 - dim])
    return SparseMatrix(relation, val, flipped=dim == 1)


def _ids(matrix: SparseMatrix, dim: int, index: IdArray, caller: str) -> Tensor:
    ids = as_ids(index, matrix.relation.idtype, matrix.device, "the index", caller)
    check_range(ids, matrix.shape[dim], "the index", caller)
    return ids
