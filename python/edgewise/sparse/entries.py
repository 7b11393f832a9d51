"""Sorts, merges and matches the entries of sparse matrices."""

import functools

import torch
from torch import Tensor

from edgewise._kernels import coalesce as kernel
from edgewise._kernels.plain import run_owners
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.ops.arguments import common_type
from edgewise.sparse.matrix import SparseMatrix, check_matrix, from_entries
from edgewise.sparse.sums import add_up


def coalesce(matrix: SparseMatrix) -> SparseMatrix:
    """The same matrix with each entry stored once, sorted by row and then by column."""
    if matrix.is_diag():
        return matrix
    rows, columns, starts, order = distinct(matrix)
    val = gather_rows(matrix.val, order)
    if is_tracing():
        val = add_up(val, run_owners(starts[1:], matrix.nnz), rows.shape[0])
    elif len(rows) < matrix.nnz:
        places = torch.repeat_interleave(starts.diff().long(), output_size=matrix.nnz)
        val = add_up(val, places, len(rows))
    return from_entries(rows, columns, val, matrix.shape)


def distinct(matrix: SparseMatrix) -> kernel.Coalesced:
    """The ascending pairs (row, column), and where their values are in `val`. They are cached."""
    relation, flipped = matrix.relation, matrix.flipped
    if is_tracing():
        return kernel.coalesce(relation.reversed() if flipped else relation)
    pairs = functools.cache(lambda: kernel.coalesce(relation.reversed() if flipped else relation))

    def cached(field: str) -> Tensor:
        name = f"pairs by {matrix.side(0)}: {field}"
        return relation.plan(name, lambda: getattr(pairs(), field))

    return kernel.Coalesced(*map(cached, kernel.Coalesced._fields))


def keys_of(coo: tuple[Tensor, Tensor], shape: tuple[int, int], caller: str) -> Tensor:
    """The place of each entry in the dense matrix, read row by row."""
    if shape[0] * shape[1] >= 2**63:
        raise DGLError(f"{caller}: the number of places in the shape {shape} overflows int64.")
    return torch.add(coo[1].long(), coo[0].long(), alpha=shape[1])


def find(keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """(the places in `wanted` of those that are among the ascending `keys`, their places there)."""
    if len(keys) == 0:
        return wanted[:0], wanted[:0]
    places = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    found = (keys.index_select(0, places) == wanted).nonzero().squeeze(1)
    return found, places.index_select(0, found)


def in_one_type(A: object, B: object, caller: str) -> tuple[SparseMatrix, SparseMatrix]:
    """Two matrices on one device, with values of one type."""
    A, B = check_matrix(A, "A", caller), check_matrix(B, "B", caller)
    if A.device != B.device:
        raise DGLError(f"{caller}: A is on {A.device} but B is on {B.device}.")
    dtype = common_type((A.val, B.val), ("A", "B"), caller)
    return A.to(dtype=dtype), B.to(dtype=dtype)
