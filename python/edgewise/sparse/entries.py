"""Sorts, merges and matches the entries of sparse matrices."""

import torch
from torch import Tensor

from edgewise._kernels.backend import accumulator
from edgewise.errors import DGLError
from edgewise.ops.arguments import common_type
from edgewise.sparse.matrix import SparseMatrix, check_matrix, from_entries
from edgewise.structure.pairs import sorted_pairs


def coalesce(matrix: SparseMatrix) -> SparseMatrix:
    """The same matrix with each entry stored once, sorted by row and then by column."""
    return matrix if matrix._diagonal else from_keys(*merged(matrix), matrix)


def merged(matrix: SparseMatrix) -> tuple[Tensor, Tensor]:
    """The distinct keys of `sorted_keys`, and the sum of the values at each."""
    keys, order = sorted_keys(matrix)
    val = matrix.val.index_select(0, order)
    if not (keys[1:] == keys[:-1]).any():
        return keys, val
    keys, places = keys.unique_consecutive(return_inverse=True)
    total = val.new_zeros(len(keys), *val.shape[1:], dtype=accumulator(val.dtype))
    return keys, total.index_add(0, places, val.to(total.dtype)).to(val.dtype)


def sorted_keys(matrix: SparseMatrix) -> tuple[Tensor, Tensor]:
    """row * columns + column of each entry, ascending, and where each is in `val`."""
    adjacency = matrix._pattern
    if not matrix._flipped:
        return sorted_pairs(adjacency)
    order = adjacency.plan("flipped pair order", lambda: sorted_pairs(adjacency.reversed())[1])
    columns, rows = adjacency.endpoints(order)
    return torch.add(columns.long(), rows.long(), alpha=adjacency.num_src), order


def from_keys(keys: Tensor, val: Tensor, like: SparseMatrix) -> SparseMatrix:
    """The matrix with entries at these keys, of the shape and index type of `like`."""
    width, idtype = max(like.shape[1], 1), like._pattern.idtype
    rows = keys // width
    columns = torch.sub(keys, rows, alpha=width)
    return from_entries(rows.to(idtype), columns.to(idtype), val, like.shape)


def find(keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """(the places in `wanted` of those that are among the ascending `keys`, their places there)."""
    if len(keys) == 0:
        return wanted[:0], wanted[:0]
    places = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    found = (keys.index_select(0, places) == wanted).nonzero().squeeze(1)
    return found, places.index_select(0, found)


def in_one_type(A: SparseMatrix, B: SparseMatrix, caller: str) -> tuple[SparseMatrix, SparseMatrix]:
    """Two matrices on one device, with values of one type."""
    check_matrix(A, "A", caller)
    check_matrix(B, "B", caller)
    if A.device != B.device:
        raise DGLError(f"{caller}: A is on {A.device} but B is on {B.device}.")
    dtype = common_type((A.val, B.val), ("A", "B"), caller)
    return A.to(dtype=dtype), B.to(dtype=dtype)
