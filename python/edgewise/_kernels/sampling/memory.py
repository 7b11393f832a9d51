"""Puts a relation's rows and weights where a sampling kernel can read them."""

import torch
from torch import Tensor

from edgewise._kernels.backend import FORMAT_CODES
from edgewise._kernels.compact_rows import grouped, is_compacted
from edgewise._kernels.devices import has_native_kernels
from edgewise._kernels.layouts import Compressed, Layouts
from edgewise._kernels.pinning import is_read_in_place, pin

NativeRows = tuple[int, Tensor, Tensor, Tensor | None, int, int]

# The numbers of the C++ enumerators.
_WEIGHT_TYPES = {
    torch.bool: 0,
    torch.uint8: 0,
    torch.float32: 1,
    torch.float64: 2,
    torch.int32: 3,
    torch.int64: 4,
}


def kernel_device(seeds: Tensor) -> torch.device:
    """The device of `seeds` if our kernels run there, and otherwise the CPU."""
    return seeds.device if has_native_kernels(seeds.device) else torch.device("cpu")


def rows_for(layouts: Layouts, name: str, device: torch.device) -> Compressed:
    """The CSR or CSC as `device` can read it."""
    rows = layouts.real_format(name)
    if device == layouts.device:
        return rows
    indptr, indices, edge_ids = rows
    return Compressed(
        part_for(layouts, f"{name} indptr", indptr, device),
        part_for(layouts, f"{name} indices", indices, device),
        None if edge_ids is None else part_for(layouts, f"{name} edge ids", edge_ids, device),
    )


def part_for(layouts: Layouts, name: str, part: Tensor, device: torch.device) -> Tensor:
    """A tensor of `layouts` as `device` can read it. A pin, or a copy on the host, is kept."""
    if part.device == device:
        return part
    if device.type == "cpu":
        return layouts.real_plan(f"{name} for cpu", part.cpu)
    held = pin(part, "sampling")
    if held not in layouts.pins:
        layouts.pins = (*layouts.pins, held)
    return within_reach(part, device)


def native_rows(layouts: Layouts, name: str, rows: Compressed) -> NativeRows:
    """The result of `rows_for` as the extension takes it."""
    return (FORMAT_CODES[name], *rows, layouts.num_src, layouts.num_dst)


def rows_to_pick_from(layouts: Layouts, name: str, device: torch.device) -> NativeRows:
    """The CSR or CSC for picking neighbours. The CPU reads compact rows in the nodes' own order."""
    known = layouts.compact.get(name)
    if (
        layouts.has_plain_ids
        and is_compacted(layouts)
        and device == layouts.device
        and layouts.idtype == torch.int64
        and (known is None or known.order is None)
    ):
        return grouped(layouts, name, reads_edge_ids=True)[:6]  # without the order, which is None
    return native_rows(layouts, name, rows_for(layouts, name, device))


def within_reach(tensor: Tensor, device: torch.device) -> Tensor:
    """The tensor itself if a kernel on `device` can read it, or else a copy there."""
    tensor = tensor.detach().contiguous()
    if tensor.device == device or is_read_in_place(tensor, device):
        return tensor
    return tensor.to(device)


def native_weights(weights: Tensor | None, device: torch.device) -> tuple[Tensor, int] | None:
    """Weights as the extension takes them. Bytes are a mask."""
    if weights is None:
        return None
    if weights.dtype not in _WEIGHT_TYPES:
        weights = weights.float()
    kind = _WEIGHT_TYPES[weights.dtype]
    return within_reach(weights.view(torch.uint8) if kind == 0 else weights, device), kind
