"""`dgl.backend`: the tensor helpers with which DGL hid three frameworks, for torch alone.

Most are one torch call under DGL's name and argument order. A `ctx` is a torch device.
"""

import builtins
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import dlpack

from edgewise import ops
from edgewise._arrays import NDArray
from edgewise._kernels.devices import Device
from edgewise.errors import DGLError
from edgewise.sparse.sums import add_up, summing_type
from edgewise.structure.ids import IdArray

backend_name = "pytorch"

bfloat16, float16, float32, float64 = torch.bfloat16, torch.float16, torch.float32, torch.float64
uint8, int8, int16, int32, int64 = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
bool = torch.bool
data_type_dict = {
    str(each).removeprefix("torch."): each
    for each in (bfloat16, float16, float32, float64, uint8, int8, int16, int32, int64, bool)
}
reverse_data_type_dict = {each: name for name, each in data_type_dict.items()}

_Flag = builtins.bool
_Shape = Sequence[int]

is_tensor = torch.is_tensor
no_grad = torch.no_grad
record_grad = torch.enable_grad
is_recording = torch.is_grad_enabled
zerocopy_from_dlpack = dlpack.from_dlpack
gspmm, gsddmm, edge_softmax = ops.gspmm, ops.gsddmm, ops.edge_softmax
gather_mm, segment_mm = ops.gather_mm, ops.segment_mm


# The framework


def get_preferred_backend() -> str:
    return backend_name


def load_backend(mod_name: str) -> None:
    if mod_name.lower() != backend_name:
        raise DGLError(f"load_backend: Edgewise runs on PyTorch only, not on {mod_name!r}.")


def is_enabled(api: str) -> _Flag:
    """Whether this module has a helper of that name."""
    return callable(globals().get(api))


def sync() -> None:
    """Nothing: torch waits for a result when it is read."""


# Devices, types and conversion


def cpu() -> torch.device:
    return torch.device("cpu")


def context(input: Tensor) -> torch.device:
    return input.device


def device_type(ctx: Device) -> str:
    return torch.device(ctx).type


def device_id(ctx: Device) -> int:
    device = torch.device(ctx)
    if device.index is not None:
        return device.index
    return torch.cuda.current_device() if device.type == "cuda" else 0


def copy_to(input: Tensor, ctx: Device, **kwargs: Any) -> Tensor:
    return input.to(ctx, **kwargs)


def is_pinned(input: Tensor) -> _Flag:
    return input.is_pinned()


def dtype(input: Tensor) -> torch.dtype:
    return input.dtype


def astype(input: Tensor, ty: torch.dtype) -> Tensor:
    return input.to(ty)


def shape(input: Tensor) -> torch.Size:
    return input.shape


def ndim(input: Tensor) -> int:
    return input.dim()


def as_scalar(data: Tensor) -> float:
    return data.item()


def asnumpy(input: Tensor) -> np.ndarray:
    return input.to_dense().numpy(force=True)


zerocopy_to_numpy = asnumpy


def zerocopy_from_numpy(np_array: np.ndarray) -> Tensor:
    return torch.as_tensor(np_array)


def zerocopy_to_dgl_ndarray(data: Tensor) -> NDArray:
    """The tensor `data` as DGL's kind of array, on the same memory if that is contiguous."""
    return NDArray(data.contiguous())


def zerocopy_from_dgl_ndarray(data: NDArray) -> Tensor:
    """The tensor of the array `data`."""
    return data.tensor


to_dgl_nd, from_dgl_nd = zerocopy_to_dgl_ndarray, zerocopy_from_dgl_ndarray


def zerocopy_to_dlpack(input: Tensor) -> object:
    return dlpack.to_dlpack(input.contiguous())


# Making tensors


def tensor(data: object, dtype: torch.dtype | None = None) -> Tensor:
    """Like `torch.as_tensor`, but a number becomes a vector of one."""
    if isinstance(data, Number):
        data = [data]
    if isinstance(data, list) and data and isinstance(data[0], Tensor) and data[0].dim() == 0:
        data = torch.stack(data)
    return torch.as_tensor(data, dtype=dtype)


def clone(input: Tensor) -> Tensor:
    return input.clone()


def empty(shape: _Shape, dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=ctx)


def zeros(shape: _Shape, dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.zeros(shape, dtype=dtype, device=ctx)


def ones(shape: _Shape, dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.ones(shape, dtype=dtype, device=ctx)


def zeros_like(input: Tensor) -> Tensor:
    return torch.zeros_like(input)


def full_1d(length: int, fill_value: float, dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.full((length,), fill_value, dtype=dtype, device=ctx)


def arange(start: int, stop: int, dtype: torch.dtype = int64, ctx: Device | None = None) -> Tensor:
    return torch.arange(start, stop, dtype=dtype, device=ctx)


def uniform(shape: _Shape, dtype: torch.dtype, ctx: Device, low: float, high: float) -> Tensor:
    return empty(shape, dtype, ctx).uniform_(low, high)


def randint(shape: _Shape, dtype: torch.dtype, ctx: Device, low: int, high: int) -> Tensor:
    return torch.randint(low, high, shape, dtype=dtype, device=ctx)


def rand_shuffle(arr: Tensor) -> Tensor:
    return arr[torch.randperm(len(arr), device=arr.device)]


def get_preferred_sparse_format() -> str:
    return "coo"


def sparse_matrix(
    data: Tensor, index: tuple[str, Tensor], shape: _Shape, force_format: _Flag = False
) -> tuple[Tensor, None]:
    """A torch COO tensor from ("coo", indices), and None for "the values kept their order".

    COO is the only format, so `force_format` always holds.
    """
    if index[0] != "coo":
        raise DGLError(f"sparse_matrix: the format must be 'coo', not {index[0]!r}.")
    return torch.sparse_coo_tensor(index[1], data, tuple(shape), check_invariants=True), None


def sparse_matrix_indices(spmat: Tensor) -> tuple[str, Tensor]:
    return "coo", spmat._indices()


# Arithmetic and comparison


def exp(input: Tensor) -> Tensor:
    return input.exp()


def sqrt(input: Tensor) -> Tensor:
    return input.sqrt()


def inverse(input: Tensor) -> Tensor:
    return input.inverse()


def softmax(input: Tensor, dim: int = -1) -> Tensor:
    return input.softmax(dim)


def floor_div(in1: Tensor, in2: Tensor | float) -> Tensor:
    return in1 // in2


def clamp(data: Tensor, min_val: float | None, max_val: float | None) -> Tensor:
    return data.clamp(min_val, max_val)


def replace_inf_with_zero(x: Tensor) -> Tensor:
    return x.masked_fill(x.isinf(), 0)


def equal(x: Tensor, y: Tensor | float) -> Tensor:
    return x == y


def allclose(x: Tensor, y: Tensor, rtol: float = 1e-4, atol: float = 1e-4) -> _Flag:
    return x.allclose(y, rtol, atol)


def logical_not(input: Tensor) -> Tensor:
    return ~input


def logical_and(input1: Tensor, input2: Tensor) -> Tensor:
    return input1 & input2


# Reductions and sorting


def sum(input: Tensor, dim: int | tuple[int, ...], keepdims: _Flag = False) -> Tensor:
    return input.sum(dim, keepdims)


def mean(input: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    return input.mean(dim)


def max(input: Tensor, dim: int) -> Tensor:
    return input.max(dim).values


def min(input: Tensor, dim: int) -> Tensor:
    return input.min(dim).values


def reduce_sum(input: Tensor) -> Tensor:
    return input.sum()


def reduce_mean(input: Tensor) -> Tensor:
    return input.mean()


def reduce_max(input: Tensor) -> Tensor:
    return input.max()


def reduce_min(input: Tensor) -> Tensor:
    return input.min()


def cumsum(input: Tensor, dim: int) -> Tensor:
    return input.cumsum(dim)


def count_nonzero(input: Tensor | np.ndarray) -> int:
    return int(torch.as_tensor(input).count_nonzero())


def nonzero_1d(input: Tensor) -> Tensor:
    return input.nonzero().flatten()


def argsort(input: Tensor, dim: int, descending: _Flag) -> Tensor:
    return input.argsort(dim, descending)


def sort_1d(input: Tensor) -> tuple[Tensor, Tensor]:
    return input.sort()


def topk(input: Tensor, k: int, dim: int, descending: _Flag = True) -> Tensor:
    return input.topk(k, dim, descending).values


def argtopk(input: Tensor, k: int, dim: int, descending: _Flag = True) -> Tensor:
    return input.topk(k, dim, descending).indices


def unique(
    input: Tensor, return_inverse: _Flag = False, return_counts: _Flag = False
) -> Tensor | tuple[Tensor, ...]:
    return input.unique(return_inverse=return_inverse, return_counts=return_counts)


def segment_reduce(op: str, x: Tensor, offsets: Tensor) -> Tensor:
    return ops.segment_reduce(offsets.diff(), x, op)


def scatter_add(x: Tensor, idx: Tensor, m: int) -> Tensor:
    return add_up(x.to(summing_type(x.dtype)), idx, m)


# Shapes and rows


def cat(seq: Sequence[Tensor], dim: int) -> Tensor:
    return torch.cat(list(seq), dim)


def stack(seq: Sequence[Tensor], dim: int) -> Tensor:
    return torch.stack(list(seq), dim)


def split(input: Tensor, sizes_or_sections: int | list[int], dim: int) -> tuple[Tensor, ...]:
    return input.split(sizes_or_sections, dim)


def repeat(input: Tensor, repeats: int | Tensor, dim: int) -> Tensor:
    return input.repeat_interleave(repeats, dim)


def squeeze(input: Tensor, dim: int) -> Tensor:
    return input.squeeze(dim)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    return input.unsqueeze(dim)


def reshape(input: Tensor, shape: _Shape) -> Tensor:
    return input.reshape(shape)


def swapaxes(input: Tensor, axis1: int, axis2: int) -> Tensor:
    return input.transpose(axis1, axis2)


def slice_axis(data: Tensor, axis: int, begin: int, end: int) -> Tensor:
    return data.narrow(axis, begin, end - begin)


def narrow_row(x: Tensor, start: int, stop: int) -> Tensor:
    return x[start:stop]


def gather_row(data: Tensor, row_index: Tensor) -> Tensor:
    return data.index_select(0, row_index.long())


def take(data: Tensor, indices: Tensor, dim: int) -> Tensor:
    """Like `numpy.take`: the shape of `indices` takes the place of the dimension."""
    dim %= data.dim()
    taken = data.index_select(dim, indices.flatten().long())
    return taken.reshape(*data.shape[:dim], *indices.shape, *data.shape[dim + 1 :])


def boolean_mask(input: Tensor, mask: Tensor | np.ndarray) -> Tensor:
    return input[torch.as_tensor(mask, device=input.device).bool()]


def scatter_row(data: Tensor, row_index: Tensor, value: Tensor) -> Tensor:
    return data.index_copy(0, row_index.long(), value)


def scatter_row_inplace(data: Tensor, row_index: Tensor, value: Tensor | float) -> None:
    data[row_index.long()] = value


def index_add_inplace(data: Tensor, row_idx: Tensor, value: Tensor) -> None:
    data.index_add_(0, row_idx, value)


def pad_packed_tensor(
    input: Tensor, lengths: IdArray, value: float, l_min: int | None = None
) -> Tensor:
    """Runs of rows as (runs, the longest run or `l_min`, ...), filled up with `value`."""
    lengths = torch.as_tensor(lengths, device=input.device)
    width = builtins.max(int(lengths.max()), l_min or 0)
    padded = input.new_full((len(lengths), width, *input.shape[1:]), value)
    return padded.index_put((_within(lengths, width),), input)


def pack_padded_tensor(input: Tensor, lengths: IdArray) -> Tensor:
    """The inverse of `pad_packed_tensor`."""
    return input[_within(torch.as_tensor(lengths, device=input.device), input.shape[1])]


def _within(lengths: Tensor, width: int) -> Tensor:
    return torch.arange(width, device=lengths.device) < lengths[:, None]


# Gradients


def attach_grad(x: Tensor) -> Tensor:
    if x.grad is not None:
        x.grad.zero_()
    return x.requires_grad_()


def backward(x: Tensor, head_gradient: Tensor | None = None) -> None:
    x.backward(None if head_gradient is None else head_gradient.reshape(x.shape))


def grad(x: Tensor) -> Tensor | None:
    return x.grad


def is_no_grad(x: Tensor) -> _Flag:
    return x.grad is None or not x.grad.any()
