"""Chooses between the native kernels and the portable path, and speaks the extension's dialect."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import edgewise._core as core
from edgewise._kernels.devices import has_native_kernels
from edgewise._kernels.refusals import forbid_tracing
from edgewise._kernels.torch_private import current_stream, would_miss_native_work

__all__ = ["core"]

# The numbers of the C++ enumerators.
FORMAT_CODES = {"coo": 0, "csr": 1, "csc": 2}
TARGETS = {"u": 0, "e": 1, "v": 2}
COMBINES = {"copy": 0, "add": 1, "sub": 2, "mul": 3, "div": 4, "dot": 5}
REDUCERS = {"sum": 0, "mean": 1, "max": 2, "min": 3}
SCORES = {"additive": 0, "gatv2": 1, "dot": 2}

FLOATS = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.float64})
WIDE_FLOATS = (torch.float32, torch.float64)

_portable_blocks: list[None] = []


@contextlib.contextmanager
def portable_only() -> Iterator[None]:
    """Runs every op on the portable path, in all threads, to check the kernels against it."""
    _portable_blocks.append(None)
    try:
        yield
    finally:
        _portable_blocks.pop()


def runs_natively(features: Tensor) -> bool:
    return (
        features.dtype in FLOATS
        and not _portable_blocks
        and (features.is_cpu or has_native_kernels(features.device))
    )


def converts_natively(ids: Tensor) -> bool:
    return ids.is_cpu and not _portable_blocks


def has_kernels_for(ids: Tensor) -> bool:
    """As `converts_natively`, for the work on ids that has CUDA kernels too."""
    return not _portable_blocks and (ids.is_cpu or has_native_kernels(ids.device))


def accumulator(dtype: torch.dtype) -> torch.dtype:
    """The type in which values of `dtype` are summed."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def context(like: Tensor) -> tuple[Any, ...]:
    """The C++ Context for a call on this tensor's device. It owns the call's workspace."""
    if would_miss_native_work():
        forbid_tracing()
    if like.is_cpu:
        return (-1, torch.get_num_threads())
    workspace = []

    def allocate(size: int) -> int:
        workspace.append(like.new_empty(size, dtype=torch.uint8))
        return workspace[-1].data_ptr()

    index = like.get_device()
    return (index, 1, current_stream(index), torch.are_deterministic_algorithms_enabled(), allocate)


def dense(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()
