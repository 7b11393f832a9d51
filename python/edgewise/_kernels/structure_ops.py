"""Formats and degrees as torch ops, so that traced and transformed programs can ask for them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.backend import context, converts_natively, core
from edgewise._kernels.compact_rows import grouped
from edgewise._kernels.devices import is_capturing
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.op import Op
from edgewise._kernels.recorded import call_op
from edgewise._kernels.torch_private import (
    is_dynamo_tracing,
    is_onnx_exporting,
    is_plain,
    is_tracing,
)
from edgewise.errors import DGLError

# These return copies, because a compiler may reuse an op's output for something else.


class _Convert(Op):
    name = "convert"

    def allocate(self, layouts: Layouts, to: str) -> tuple[Tensor, ...]:
        edges = layouts.num_edges
        rows = layouts.count("u" if to == "csr" else "v")
        sizes = (edges, edges, 0) if to == "coo" else (rows + 1, edges, edges)
        return tuple(_new_ids(layouts, size) for size in sizes)

    def run_in_program(self, structure: Sequence[Any], *args: Any) -> Any:
        layout, src, dst, _, num_src, num_dst = structure
        # On a GPU the originals are checked, since they may be known to be in range.
        if (layout, *args) != ("coo", "coo") or not (src.is_cpu and is_plain(src, dst)):
            return super().run_in_program(structure, *args)
        copies = _with_layouts(src, dst, num_src, num_dst)
        copies[0].layouts.validate(self.name)
        return copies

    def portable(self, layouts: Layouts, to: str) -> tuple[Tensor, ...]:
        arrays = layouts.real_format(to)
        if to == "coo":
            return _with_layouts(arrays[0], arrays[1], layouts.num_src, layouts.num_dst)
        copies = [ids.clone() for ids in arrays if ids is not None]
        if len(copies) == 2:
            count = layouts.num_edges
            copies.append(torch.arange(count, dtype=layouts.idtype, device=layouts.device))
        return tuple(copies)


def _with_layouts(src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> tuple[Any, ...]:
    """The results of a conversion to COO, of which the first holds a cache. See `with_cache`."""
    first: Any = src.clone(memory_format=torch.contiguous_format)
    second = dst.clone(memory_format=torch.contiguous_format)
    first.layouts = Layouts("coo", first.detach(), second, None, num_src, num_dst)
    return first, second, second.new_empty(0)


class _Degrees(Op):
    name = "degrees"

    def allocate(self, layouts: Layouts, side: str) -> Tensor:
        return _new_ids(layouts, layouts.count(side))

    def portable(self, layouts: Layouts, side: str) -> Tensor:
        return layouts.real_degrees(side).clone()


class _RequireInEdges(Op):
    """Raises, or returns a zero that a traced program must use, lest the check be optimised out."""

    name = "require_in_edges"

    def allocate(self, layouts: Layouts, message: str) -> Tensor:
        return torch.empty((), dtype=torch.bool, device=layouts.device)

    def portable(self, layouts: Layouts, message: str) -> Tensor:
        _check_in_edges(layouts, message)
        return torch.zeros((), dtype=torch.bool, device=layouts.device)


def _new_ids(layouts: Layouts, size: int) -> Tensor:
    return torch.empty(size, dtype=layouts.idtype, device=layouts.device)


def _check_in_edges(layouts: Layouts, message: str) -> None:
    # The answer is kept, so that a GPU is waited for only once. A capture cannot wait.
    if not (layouts.reaches_all or is_capturing(layouts.device)):
        if _has_node_without_edges(layouts):
            raise DGLError(message)
        layouts.reaches_all = True


def _has_node_without_edges(layouts: Layouts) -> bool:
    if "csc" in layouts.allowed:
        offsets = grouped(layouts, "csc", False)[1]  # The layer needs this format anyway.
        if converts_natively(offsets):
            return core.has_empty_row(context(offsets), offsets)
    return not layouts.real_degrees("v").all()


_Convert()
_Degrees()
_require_in_edges = _RequireInEdges()


def with_cache(src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> tuple[Tensor, Tensor]:
    """For a graph that a traced program makes: checked copies of its ends.

    While the program holds them, its ops find one cache of formats from them, and so do not each
    check and sort the edges. The originals cannot serve: a caller may refill them between calls.
    A compiler may refill the copies once it is done with them, so every traced COO comes from here.
    """
    return call_op(
        torch.ops.edgewise.convert.default, "coo", src, dst, None, num_src, num_dst, "coo"
    )[:2]


def from_ends(src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> Layouts:
    """The relation with these ends, which are trusted."""
    if is_tracing():
        src, dst = with_cache(src, dst, num_src, num_dst)
    return Layouts("coo", src, dst, None, num_src, num_dst)


def require_in_edges(layouts: Layouts, features: Tensor, message: str) -> Tensor:
    """Returns `features`, or raises DGLError(message) if a destination has no edge."""
    if layouts.is_plain():
        _check_in_edges(layouts, message)
        return features
    if is_onnx_exporting():  # ONNX has no way to fail.
        return features
    if not is_dynamo_tracing() and not layouts.has_plain_ids and is_tracing():
        # This object lives for one trace, whose first check serves all its layers.
        if layouts.reaches_all:
            return features
        layouts.reaches_all = True
    return features + _require_in_edges(layouts, message)
