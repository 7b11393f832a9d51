"""Compressed columns, and GraphBolt's small functions on tensors."""

from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.validate import check_indptr
from edgewise.errors import DGLError
from edgewise.structure.ids import as_ids, check_range


@dataclass
class CSCFormatBase:
    """Edges grouped by destination.

    Args:
        indptr: Where the edges of each destination start, and where the last end.
        indices: The source of each edge.

    >>> import dgl.graphbolt as gb
    >>> edges = gb.CSCFormatBase(torch.tensor([0, 2, 3]), torch.tensor([7, 9, 7]))
    >>> gb.expand_indptr(edges.indptr)
    tensor([0, 0, 1])
    """

    indptr: Tensor
    indices: Tensor


def expand_indptr(
    indptr: Tensor,
    dtype: torch.dtype | None = None,
    node_ids: Tensor | None = None,
    output_size: int | None = None,
) -> Tensor:
    """The destination of each edge.

    Args:
        indptr: Where the edges of each destination start, and where the last end.
        dtype: That of the result. By default that of `node_ids`, or else of `indptr`.
        node_ids: The id of each destination. By default they count from 0.
        output_size: The number of edges, if it is known. By default it is read from `indptr`.

    Returns:
        A vector with a number for each edge.

    >>> import dgl.graphbolt as gb
    >>> gb.expand_indptr(torch.tensor([0, 2, 2, 3]))
    tensor([0, 0, 2])
    """
    if node_ids is None:
        node_ids = torch.arange(len(indptr) - 1, dtype=indptr.dtype, device=indptr.device)
    values = node_ids.to(dtype or node_ids.dtype)
    if not indptr.is_cpu or torch.compiler.is_compiling():
        return values.repeat_interleave(indptr.diff(), output_size=output_size)
    size = int(indptr[-1]) if output_size is None else output_size
    check_indptr(indptr, len(values), size, "expand_indptr")
    return values.repeat_interleave(indptr.diff(), output_size=size)


def indptr_edge_ids(
    indptr: Tensor,
    dtype: torch.dtype | None = None,
    offset: Tensor | None = None,
    output_size: int | None = None,
) -> Tensor:
    """The place of each edge among those of its destination.

    Args:
        indptr: Where the edges of each destination start, and where the last end.
        dtype: That of the result. By default that of `offset`, or else of `indptr`.
        offset: The number from which each destination counts. By default 0.
        output_size: The number of edges, if it is known. By default it is read from `indptr`.

    Returns:
        A vector with a number for each edge.

    >>> import dgl.graphbolt as gb
    >>> gb.indptr_edge_ids(torch.tensor([0, 2, 2, 3]))
    tensor([0, 1, 0])
    """
    shifts = -indptr[:-1] if offset is None else offset - indptr[:-1]
    shifts = expand_indptr(indptr, torch.int64, shifts, output_size)
    places = shifts + torch.arange(len(shifts), device=shifts.device)
    return places.to(dtype or (indptr if offset is None else offset).dtype)


def isin(elements: Tensor, test_elements: Tensor) -> Tensor:
    """Whether each element is among some others.

    Args:
        elements: The vector to look up.
        test_elements: The vector to look in.

    Returns:
        A boolean for each element.

    >>> import dgl.graphbolt as gb
    >>> gb.isin(torch.tensor([1, 2]), torch.tensor([2, 5]))
    tensor([False,  True])
    """
    if elements.dim() != 1 or test_elements.dim() != 1:
        raise DGLError("isin: elements and test_elements must have one dimension each.")
    return torch.isin(elements, test_elements)


def index_select(tensor: Tensor, index: Tensor) -> Tensor:
    """Some rows of a tensor. They are on its GPU if it is on one, and else where `index` is.

    Args:
        tensor: The rows.
        index: Their numbers.

    Returns:
        A row for each number.

    >>> import dgl.graphbolt as gb
    >>> gb.index_select(torch.tensor([5, 6, 7]), torch.tensor([2, 0]))
    tensor([7, 5])
    """
    ids = as_row_ids(index, len(tensor), "index_select")
    return gather_rows(tensor, ids if tensor.is_cpu else ids.to(tensor.device))


def as_row_ids(ids: Tensor, count: int, caller: str) -> Tensor:
    """The `ids` as a vector of int32 or int64, all of which are below `count`."""
    is_narrow = isinstance(ids, Tensor) and ids.dtype == torch.int32
    ids = as_ids(ids, torch.int32 if is_narrow else torch.int64, None, "ids", caller)
    check_range(ids, count, "ids", caller)
    return ids
