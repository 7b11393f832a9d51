"""Tensors in shared memory, which other processes find by name."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.structure import named_memory
from edgewise.structure.ids import as_count


def create_shared_mem_array(name: str, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """A tensor of zeros, which other processes open with `get_shared_mem_array`.

    Args:
        name: What they ask for. It lasts as long as this process keeps the tensor.
        shape: Its shape.
        dtype: Its type.

    Returns:
        A tensor on the CPU over the shared memory.

    >>> import os
    >>> name = f"features-{os.getpid()}"
    >>> ours = dgl.utils.create_shared_mem_array(name, (2,), torch.int64)
    >>> theirs = dgl.utils.get_shared_mem_array(name, (2,), torch.int64)
    >>> ours[0] = 7
    >>> theirs
    tensor([7, 0])
    """
    caller = "create_shared_mem_array"
    with named_memory.creating(name, _size(shape, dtype, caller), caller) as memory:
        return memory.view(dtype).view(tuple(shape))


def get_shared_mem_array(name: str, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """The tensor that a running process made with `create_shared_mem_array`. All see each write.

    Args:
        name: The name that it was given.
        shape: Its shape.
        dtype: Its type.

    Returns:
        A tensor on the CPU over the shared memory.

    >>> import os
    >>> name = f"features-{os.getpid()}"
    >>> ours = dgl.utils.create_shared_mem_array(name, (2,), torch.int64)
    >>> theirs = dgl.utils.get_shared_mem_array(name, (2,), torch.int64)
    >>> ours[0] = 7
    >>> theirs
    tensor([7, 0])
    """
    caller = "get_shared_mem_array"
    size, memory = _size(shape, dtype, caller), named_memory.attach(name, caller)
    if size > len(memory):
        raise DGLError(
            f"{caller}: {name!r} has {len(memory)} bytes, but {dtype} of shape {tuple(shape)} "
            f"takes {size}."
        )
    return memory[:size].view(dtype).view(tuple(shape))


def _size(shape: Sequence[int], dtype: torch.dtype, caller: str) -> int:
    if not isinstance(dtype, torch.dtype):
        raise DGLError(f"{caller}: dtype must be one of torch's, not {dtype!r}.")
    return math.prod(as_count(each, "a size", caller) for each in shape) * dtype.itemsize
