"""Sparse matrices from indices. Like a graph, a matrix keeps the tensors that it is made from."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.devices import Device
from edgewise._kernels.layouts import Compressed
from edgewise._kernels.sizes import differ, largest
from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.sparse.matrix import SparseMatrix, check_matrix, check_values
from edgewise.structure.ids import IdArray, as_count, as_ids, check_fits, check_range, id_bound
from edgewise.structure.relation import Relation

Shape = tuple[int, int]


def spmatrix(
    indices: Tensor, val: Tensor | None = None, shape: Shape | None = None
) -> SparseMatrix:
    """Make a sparse matrix from its entries.

    Args:
        indices: The row and the column of each entry, as (2, entries).
        val: A number or a vector for each entry. By default, ones.
        shape: (rows, columns). By default, the smallest that holds the entries.

    Returns:
        A new sparse matrix.

    >>> dgl.sparse.spmatrix(torch.tensor([[0, 1], [1, 0]])).to_dense()
    tensor([[0., 1.],
            [1., 0.]])
    """
    if len(indices) != 2:
        raise DGLError(f"spmatrix: indices must have 2 rows, but has {len(indices)}.")
    return _from_coo(indices[0], indices[1], val, shape, "spmatrix")


def from_coo(
    row: Tensor, col: Tensor, val: Tensor | None = None, shape: Shape | None = None
) -> SparseMatrix:
    """The matrix with these entries.

    Args:
        row: The row of each.
        col: The column of each.
        val: A number or a vector for each entry. By default, ones.
        shape: (rows, columns). By default, the smallest that holds the entries.

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> A.to_dense()
    tensor([[1., 2.],
            [0., 4.]])
    """
    return _from_coo(row, col, val, shape, "from_coo")


def from_csr(
    indptr: Tensor, indices: Tensor, val: Tensor | None = None, shape: Shape | None = None
) -> SparseMatrix:
    """The matrix with these entries, listed row by row.

    Args:
        indptr: Where each row starts, and where the last ends.
        indices: The column of each entry.
        val: A number or a vector for each entry. By default, ones.
        shape: (rows, columns). By default, the smallest that holds the entries.

    Returns:
        A new sparse matrix.

    >>> dgl.sparse.from_csr(torch.tensor([0, 2, 3]), torch.tensor([0, 1, 1])).to_dense()
    tensor([[1., 1.],
            [0., 1.]])
    """
    return _from_compressed(indptr, indices, val, _as_shape(shape, "from_csr"), "from_csr")


def from_csc(
    indptr: Tensor, indices: Tensor, val: Tensor | None = None, shape: Shape | None = None
) -> SparseMatrix:
    """The matrix with these entries, listed column by column.

    Args:
        indptr: Where each column starts, and where the last ends.
        indices: The row of each entry.
        val: A number or a vector for each entry. By default, ones.
        shape: (rows, columns). By default, the smallest that holds the entries.

    Returns:
        A new sparse matrix.

    >>> dgl.sparse.from_csc(torch.tensor([0, 2, 3]), torch.tensor([0, 1, 1])).to_dense()
    tensor([[1., 0.],
            [1., 1.]])
    """
    sizes = _as_shape(shape, "from_csc")[::-1]
    return _from_compressed(indptr, indices, val, sizes, "from_csc").T


def val_like(mat: SparseMatrix, val: Tensor) -> SparseMatrix:
    """The entries of `mat` with other values.

    Args:
        mat: The matrix whose entries are kept.
        val: A number or a vector for each entry.

    Returns:
        A new sparse matrix.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.val_like(A, torch.ones(3)).to_dense()
    tensor([[1., 1.],
            [0., 1.]])
    """
    check_matrix(mat, "mat", "val_like")
    check_values(val, mat.relation, "val_like")
    return mat.with_values(val)


def diag(val: Tensor, shape: Shape | None = None) -> SparseMatrix:
    """Make a matrix with some values on its diagonal.

    Args:
        val: A number or a vector for each entry.
        shape: (rows, columns). By default it is square.

    Returns:
        A new sparse matrix.

    >>> dgl.sparse.diag(torch.tensor([1.0, 2.0])).to_dense()
    tensor([[1., 0.],
            [0., 2.]])
    """
    if not isinstance(val, Tensor) or val.dim() == 0:
        raise DGLError("diag: the values must be a tensor with a row for each entry.")
    count = val.shape[0]
    height, width = (count if size is None else size for size in _as_shape(shape, "diag"))
    if count != min(height, width):
        raise DGLError(f"diag: {count} values do not fill the diagonal of shape {(height, width)}.")
    places = torch.arange(count, device=val.device)
    relation = Relation.from_edges(places, places, height, width)
    if height == width and relation.is_plain():  # The other formats are known without a sort.
        grouped = Compressed(torch.arange(count + 1, device=val.device), places, None)
        relation.formats.update(csr=grouped, csc=grouped)
    check_values(val, relation, "diag")
    return SparseMatrix(relation, val, diagonal=True)


def identity(
    shape: Shape,
    d: int | None = None,
    dtype: torch.dtype | None = None,
    device: Device | None = None,
) -> SparseMatrix:
    """The matrix with ones on its diagonal.

    Args:
        shape: (rows, columns).
        d: If given, each value is a vector of so many ones. By default it is a number.
        dtype: The type of the values. By default, torch's default type.
        device: Where to make it. By default, torch's default device.

    Returns:
        A new sparse matrix.

    >>> dgl.sparse.identity((2, 2)).to_dense()
    tensor([[1., 0.],
            [0., 1.]])
    """
    count = min(size or 0 for size in _as_shape(shape, "identity"))
    sizes = (count,) if d is None else (count, as_count(d, "d", "identity"))
    return diag(torch.ones(sizes, dtype=dtype, device=device), shape)


def _from_coo(
    row: IdArray, col: IdArray, val: Tensor | None, shape: Shape | None, caller: str
) -> SparseMatrix:
    rows, columns = _as_indices({"row": row, "col": col}, caller)
    if differ(rows.shape[0], columns.shape[0]):
        raise DGLError(f"{caller}: there are {len(rows)} rows but {len(columns)} columns.")
    height, width = _as_shape(shape, caller)
    sizes = _size(rows, height, "row", caller), _size(columns, width, "col", caller)
    return _with_values(Relation.from_edges(rows, columns, *sizes), val, caller)


def _from_compressed(
    indptr: IdArray, indices: IdArray, val: Tensor | None, sizes: Sequence[int | None], caller: str
) -> SparseMatrix:
    indptr, indices = _as_indices({"indptr": indptr, "indices": indices}, caller)
    groups = max(indptr.shape[0] - 1, 0) if sizes[0] is None else sizes[0]
    others = _size(indices, None, "indices", caller) if sizes[1] is None else sizes[1]
    relation = Relation("csr", indptr, indices, None, groups, others)
    relation.validate(caller)
    return _with_values(relation, val, caller)


def _with_values(relation: Relation, val: Tensor | None, caller: str) -> SparseMatrix:
    for count in relation.sizes:
        check_fits(count, relation.idtype, "rows, columns or entries", caller)
    if val is None:
        val = torch.ones(relation.num_edges, device=relation.device)
    check_values(val, relation, caller)
    return SparseMatrix(relation, val)


def _as_indices(given: dict[str, IdArray], caller: str) -> list[Tensor]:
    """Vectors of one type on one device: int32 if all are, and otherwise int64."""
    narrow = all(getattr(ids, "dtype", None) is torch.int32 for ids in given.values())
    idtype = torch.int32 if narrow else torch.int64
    first, second = (as_ids(ids, idtype, None, name, caller) for name, ids in given.items())
    if first.device != second.device:
        raise DGLError(f"{caller}: the indices are on both {first.device} and {second.device}.")
    return [first, second]


def _as_shape(shape: Shape | None, caller: str) -> tuple[int | None, int | None]:
    if shape is None:
        return None, None
    if not hasattr(shape, "__len__") or len(shape) != 2:
        raise DGLError(f"{caller}: shape must be (rows, columns), but is {shape!r}.")
    return as_count(shape[0], "shape", caller), as_count(shape[1], "shape", caller)


def _size(ids: Tensor, given: int | None, name: str, caller: str) -> int:
    if given is None:
        return largest(ids + 1) if is_tracing() else id_bound(ids, name, caller)
    check_range(ids, given, name, caller)
    return given
