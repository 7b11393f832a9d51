"""Reductions and the softmax, over the stored entries alone."""

import torch
from torch import Tensor

from edgewise._kernels.backend import accumulator
from edgewise._kernels.extremes import spmm_extreme
from edgewise._kernels.messages import spmm
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.torch_private import is_exporting, is_onnx_exporting, is_transformed
from edgewise.ops.arguments import check_choice, check_tensor, require_floats
from edgewise.ops.softmax import edge_softmax
from edgewise.sparse.matrix import SparseMatrix, as_dim, check_matrix
from edgewise.sparse.sums import summing_type
from edgewise.structure.ranges import expand_ranges

_TORCH_NAMES = {"sum": "sum", "smax": "amax", "smin": "amin", "smean": "mean", "sprod": "prod"}


def reduce(input: SparseMatrix, dim: int | None = None, rtype: str = "sum") -> Tensor:
    """Reduce the stored values. Where there are none, the result is 0.

    Args:
        input: The matrix. Sums and products of integers or booleans are int64, and means are
            floats.
        dim: 0 gives a result for each column, and 1 for each row. By default there is one in all.
        rtype: "sum", "smax", "smin", "smean" or "sprod". Default: "sum".

    Returns:
        A dense tensor: one value, or one for each column or row.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.reduce(A, 1)
    tensor([3., 4.])
    """
    check_choice(rtype, tuple(_TORCH_NAMES), "rtype", "reduce")
    check_matrix(input, "input", rtype)
    val = input.val
    check_tensor(val, "the matrix", rtype)
    if rtype in ("sum", "sprod") or val.dtype == torch.bool:
        val = val.to(summing_type(val.dtype))
    if rtype == "smean" and not (val.is_floating_point() or val.is_complex()):
        val = val.to(torch.get_default_dtype())
    if rtype == "smean":
        require_floats(val, "the mean", rtype)
    if dim is None:
        return _over_all(val, _TORCH_NAMES[rtype])
    kept = 1 - as_dim(dim, rtype)
    if rtype == "sprod" and is_transformed():
        wide = input.with_values(val.to(accumulator(val.dtype)))
        return _products_by_pairs(wide, kept).to(val.dtype)
    if rtype == "sprod" or _is_cheaper_unsorted(input, kept):
        return _scattered(val, input.ends()[kept], input.shape[kept], _TORCH_NAMES[rtype])
    kernel = spmm if rtype in ("sum", "smean") else spmm_extreme
    reducer = "sum" if rtype == "sum" else rtype.removeprefix("s")
    return kernel(input.relation, val, None, "copy", "e", "e", reducer, input.side(kept))


def sum(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """The sum of the stored values.

    Args:
        input: The matrix.
        dim: 0 gives a result for each column, and 1 for each row. By default there is one in all.

    Returns:
        A dense tensor: one value, or one for each column or row.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sum(A, 1)
    tensor([3., 4.])
    """
    return reduce(input, dim, "sum")


def smax(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """The largest stored value.

    Args:
        input: The matrix.
        dim: 0 gives a result for each column, and 1 for each row. By default there is one in all.

    Returns:
        A dense tensor: one value, or one for each column or row.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.smax(A, 1)
    tensor([2., 4.])
    """
    return reduce(input, dim, "smax")


def smin(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """The smallest stored value.

    Args:
        input: The matrix.
        dim: 0 gives a result for each column, and 1 for each row. By default there is one in all.

    Returns:
        A dense tensor: one value, or one for each column or row.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.smin(A, 1)
    tensor([1., 4.])
    """
    return reduce(input, dim, "smin")


def smean(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """The mean of the stored values.

    Args:
        input: The matrix.
        dim: 0 gives a result for each column, and 1 for each row. By default there is one in all.

    Returns:
        A dense tensor: one value, or one for each column or row.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.smean(A, 1)
    tensor([1.5000, 4.0000])
    """
    return reduce(input, dim, "smean")


def sprod(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """The product of the stored values.

    Args:
        input: The matrix.
        dim: 0 gives a result for each column, and 1 for each row. By default there is one in all.

    Returns:
        A dense tensor: one value, or one for each column or row.

    >>> A = dgl.sparse.from_coo([0, 0, 1], [0, 1, 1], torch.tensor([1.0, 2.0, 4.0]))
    >>> dgl.sparse.sprod(A, 1)
    tensor([2., 4.])
    """
    return reduce(input, dim, "sprod")


def softmax(input: SparseMatrix, dim: int = 1) -> SparseMatrix:
    """The softmax over the stored entries of each row, or of each column.

    Args:
        input: The matrix.
        dim: 1 for rows, or 0 for columns. Default: 1.

    Returns:
        A sparse matrix with the same entries.

    >>> dgl.sparse.softmax(dgl.sparse.from_coo([0, 0, 1], [0, 1, 1])).val
    tensor([0.5000, 0.5000, 1.0000])
    """
    check_matrix(input, "input", "softmax")
    require_floats(input.val, "the softmax", "softmax")
    norm_by = "src" if input.side(1 - as_dim(dim, "softmax")) == "u" else "dst"
    return input.with_values(edge_softmax(input.relation, input.val, norm_by=norm_by))


def _over_all(val: Tensor, how: str) -> Tensor:
    """Torch's reduction of this name along the entries, or 0 if there are none."""
    if not is_exporting() or how == "sum":
        return getattr(torch, how)(val, 0) if val.shape[0] else val.sum(0)
    # An exported program cannot branch on their number.
    count = torch.ones_like(val).sum(0, dtype=torch.int64)
    if how == "mean":
        return (val.sum(0, dtype=accumulator(val.dtype)) / count.clamp(min=1)).to(val.dtype)
    if how == "prod":
        return val.prod(0) * (count > 0)
    first_or_zero = torch.cat([val, val.new_zeros((1, *val.shape[1:]))])[:1]
    return getattr(torch, how)(torch.cat([val, first_or_zero]), 0)


def _is_cheaper_unsorted(matrix: SparseMatrix, kept: int) -> bool:
    """Grouping the entries for a kernel costs more than one pass over single numbers."""
    val, relation = matrix.val, matrix.relation
    simple = val.is_cpu and val.dim() == 1 and relation.is_plain(val) and not wants_derivative(val)
    return simple and matrix.grouped(kept) not in relation.formats


def _scattered(val: Tensor, groups: Tensor, count: int, how: str) -> Tensor:
    places = groups.long().view(-1, *[1] * (val.dim() - 1)).expand_as(val)
    out = val.new_zeros(count, *val.shape[1:], dtype=accumulator(val.dtype))
    keeps_start = how == "sum"
    if how == "prod" and is_onnx_exporting():  # ONNX cannot leave the start out, so that is 1.
        out, keeps_start = out.scatter(0, places, torch.ones_like(val, dtype=out.dtype)), True
    out = out.scatter_reduce(0, places, val.to(out.dtype), how, include_self=keeps_start)
    return out.to(val.dtype)


def _products_by_pairs(matrix: SparseMatrix, kept: int) -> Tensor:
    """Halves each group until one is left. Torch's scattered product gives 0 in forward mode."""
    indptr, _, places = matrix.compressed(kept)
    val = matrix.val if places is None else matrix.val[places]
    sizes = indptr.diff().long()
    while (sizes > 1).any():
        ends, halves = sizes.cumsum(0), (sizes + 1) // 2
        groups, steps = expand_ranges(torch.zeros_like(sizes), halves)
        first = (ends - sizes)[groups] + 2 * steps
        second = (first + 1).where(first + 1 < ends[groups], len(val))
        padded = torch.cat([val, torch.ones_like(val[:1])])
        val, sizes = padded[first] * padded[second], halves
    return val.new_zeros(len(sizes), *val.shape[1:]).index_put((sizes.nonzero()[:, 0],), val)
