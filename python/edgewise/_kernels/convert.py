"""From one sparse format to another: by our kernels, and on other devices by torch ops."""

import torch
from torch import Tensor

from edgewise._kernels.backend import FORMAT_CODES, context, core, has_kernels_for

Arrays = tuple[Tensor, Tensor, Tensor | None]


def compress(name: str, src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> Arrays:
    """(indptr, indices, edge ids) of CSR or CSC. The edges of a row stay in id order."""
    keys, others, rows = (src, dst, num_src) if name == "csr" else (dst, src, num_dst)
    if not has_kernels_for(src):
        keys, order = torch.sort(keys, stable=True)
        return _starts(keys, rows), others[order], order.to(keys.dtype)
    out = src.new_empty(rows + 1), torch.empty_like(src), torch.empty_like(src)
    coo = (FORMAT_CODES["coo"], src, dst, None, num_src, num_dst)
    if core.compress(context(src), coo, (FORMAT_CODES[name], *out, num_src, num_dst)):
        return out
    return out[0], others, None


def compress_ordered(name: str, src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> Arrays:
    """`compress` for edges that are in the order of the format's rows, and so need no ids."""
    keys, others, rows = (src, dst, num_src) if name == "csr" else (dst, src, num_dst)
    return _starts(keys, rows), others, None


def _starts(ascending: Tensor, rows: int) -> Tensor:
    numbers = torch.arange(rows + 1, dtype=ascending.dtype, device=ascending.device)
    return torch.searchsorted(ascending, numbers, out_int32=ascending.dtype == torch.int32)


def expand(name: str, arrays: Arrays, num_src: int, num_dst: int) -> tuple[Tensor, Tensor]:
    """(sources, destinations) in id order, from CSR or CSC."""
    indptr, indices, edge_ids = arrays
    if has_kernels_for(indices):
        src, dst = torch.empty_like(indices), torch.empty_like(indices)
        coo = (FORMAT_CODES["coo"], src, dst, None, num_src, num_dst)
        core.expand(context(indices), (FORMAT_CODES[name], *arrays, num_src, num_dst), coo)
        return src, dst
    rows = torch.repeat_interleave(indptr.diff(), output_size=len(indices)).to(indices.dtype)
    if edge_ids is not None:
        order = (edge_ids.long(),)
        rows, indices = (torch.empty_like(ids).index_put_(order, ids) for ids in (rows, indices))
    return (rows, indices) if name == "csr" else (indices, rows)
