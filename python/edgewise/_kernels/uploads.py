"""Copies from the host to a GPU that are few, or that the host need not wait for."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.devices import is_capturing
from edgewise._kernels.facts import note_bound
from edgewise._kernels.torch_private import is_plain

# A larger tensor gains less from sharing a copy than it loses by being packed.
_MOST_BYTES_TO_PACK = 1 << 20


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A small dense tensor, which is not in pinned memory, on `device`. No GPU is waited for."""
    if tensor.device == device:
        return tensor
    if not (device.type == "cuda" and is_plain(tensor) and tensor.is_cpu and tensor.numel()):
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


def vector_on(numbers: list[int], device: torch.device) -> Tensor:
    """A few `numbers` as int64 on `device`. No GPU is waited for."""
    if device.type != "cuda" or not is_plain():
        return torch.tensor(numbers, dtype=torch.int64, device=device)
    if is_capturing(device):  # A captured copy would read the host's memory on every replay.
        return torch.stack([torch.full((), n, dtype=torch.int64, device=device) for n in numbers])
    return send(torch.tensor(numbers, dtype=torch.int64, device="cpu"), device)


def can_be_packed(tensor: Tensor) -> bool:
    """Whether `send_together` takes the tensor, and gains by it."""
    return (
        type(tensor) is Tensor
        and is_plain(tensor)
        and tensor.is_cpu
        and tensor.layout == torch.strided
        and not (tensor.requires_grad or tensor.is_quantized or tensor.is_conj())
        and not tensor.is_nested
        and 0 < tensor.nbytes <= _MOST_BYTES_TO_PACK
        and tensor.is_contiguous()
    )


def send_together(tensors: Sequence[Tensor], gpu: torch.device, wait: bool) -> list[Tensor]:
    """Copies of `tensors` on a `gpu`, by one transfer. Each has memory of its own."""
    if not tensors or is_capturing(gpu):
        return [tensor.to(gpu, non_blocking=not wait) for tensor in tensors]
    sizes = [tensor.nbytes for tensor in tensors]
    packed = torch.empty(sum(sizes), dtype=torch.uint8, device="cpu", pin_memory=True)
    torch.cat([_bytes_of(tensor) for tensor in tensors], out=packed)
    copies = [torch.empty_like(tensor, device=gpu) for tensor in tensors]
    arrived = packed.to(gpu, non_blocking=True)
    torch.split_with_sizes_copy(arrived, sizes, out=[_bytes_of(copy) for copy in copies])
    for tensor, copy in zip(tensors, copies, strict=True):
        # Such a vector may hold type ids or labels, whose check costs no wait here.
        if tensor.dim() == 1 and tensor.dtype in (torch.int32, torch.int64):
            low, high = map(int, torch.aminmax(tensor))
            if low >= 0:
                note_bound(copy, high + 1)
    if wait:
        torch.cuda.current_stream(gpu).synchronize()
    return copies


def _bytes_of(tensor: Tensor) -> Tensor:
    # A tensor of one element counts as contiguous whatever its stride.
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)
