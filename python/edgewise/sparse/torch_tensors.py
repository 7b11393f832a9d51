"""To and from torch's sparse tensors. Gradients pass both ways."""

from collections.abc import Callable

import torch
from torch import Tensor

from edgewise._kernels.refusals import run_uncompiled
from edgewise.errors import DGLError
from edgewise.sparse.constructors import from_csc, from_csr, spmatrix
from edgewise.sparse.entries import coalesce
from edgewise.sparse.matrix import SparseMatrix, check_matrix

_WAY_ROUND = "Torch compiles no sparse tensors of its own. Use dgl.sparse, or dgl.ops."


def from_torch_sparse(torch_sparse_tensor: Tensor) -> SparseMatrix:
    """The matrix of a COO, CSR or CSC tensor. A dense last dimension gives vector values.

    Args:
        torch_sparse_tensor: The tensor.

    Returns:
        A new sparse matrix.

    >>> dgl.sparse.from_torch_sparse(torch.eye(2).to_sparse()).nnz
    2
    """
    tensor = torch_sparse_tensor
    layout = getattr(tensor, "layout", type(tensor).__name__)
    if layout not in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc):
        raise DGLError(f"from_torch_sparse: expected a COO, CSR or CSC tensor, but got {layout}.")
    if tensor.sparse_dim() != 2 or tensor.dim() - tensor.dense_dim() != 2:
        raise DGLError("from_torch_sparse: the tensor must begin with its two sparse dimensions.")
    shape = (tensor.shape[0], tensor.shape[1])
    if layout == torch.sparse_csr:
        return from_csr(tensor.crow_indices(), tensor.col_indices(), tensor.values(), shape)
    if layout == torch.sparse_csc:
        return from_csc(tensor.ccol_indices(), tensor.row_indices(), tensor.values(), shape)
    if not tensor.requires_grad:  # Only the private names serve a tensor that is not coalesced.
        return spmatrix(tensor._indices(), tensor._values(), shape)
    merged = tensor.coalesce()  # Torch differentiates the values of no other COO tensor.
    return spmatrix(merged.indices(), merged.values(), shape)


def to_torch_sparse_coo(spmat: SparseMatrix) -> Tensor:
    """A COO tensor with the entries in the same order.

    Args:
        spmat: The matrix.

    Returns:
        A sparse tensor of torch.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.to_torch_sparse_coo(A).layout
    torch.sparse_coo
    """
    run_uncompiled(_WAY_ROUND)
    check_matrix(spmat, "spmat", "to_torch_sparse_coo")
    return torch.sparse_coo_tensor(spmat.indices(), spmat.val, _size(spmat), check_invariants=False)


def to_torch_sparse_csr(spmat: SparseMatrix) -> Tensor:
    """A CSR tensor. Torch requires the entries of a row to be distinct and sorted, so they are.

    Args:
        spmat: The matrix.

    Returns:
        A sparse tensor of torch.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.to_torch_sparse_csr(A).layout
    torch.sparse_csr
    """
    check_matrix(spmat, "spmat", "to_torch_sparse_csr")
    return _compressed(spmat, torch.sparse_csr_tensor, _size(spmat))


def to_torch_sparse_csc(spmat: SparseMatrix) -> Tensor:
    """Like `to_torch_sparse_csr`, by column.

    Args:
        spmat: The matrix.

    Returns:
        A sparse tensor of torch.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.to_torch_sparse_csc(A).layout
    torch.sparse_csc
    """
    check_matrix(spmat, "spmat", "to_torch_sparse_csc")
    return _compressed(spmat.T, torch.sparse_csc_tensor, _size(spmat))


def _compressed(matrix: SparseMatrix, make: Callable[..., Tensor], size: tuple[int, ...]) -> Tensor:
    run_uncompiled(_WAY_ROUND)
    merged = coalesce(matrix)
    return make(merged.csr()[0], merged.col, merged.val, size, check_invariants=False)


def _size(matrix: SparseMatrix) -> tuple[int, ...]:
    return (*matrix.shape, *matrix.val.shape[1:])
