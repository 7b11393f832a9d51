"""Ops on consecutive runs of rows. A run is a node whose incoming edges are its rows."""

import torch
from torch import Tensor

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.ops.arguments import check_choice, check_tensor
from edgewise.ops.generalized import REDUCERS
from edgewise.ops.message import reduce_messages, zero_masked
from edgewise.ops.softmax import edge_softmax
from edgewise.structure.ids import Ids, as_ids
from edgewise.structure.membership import runs_relation


def segments(lengths: Ids, total: int, caller: str, device: torch.device | None = None) -> Layouts:
    """The relation from `total` rows, as both sources and edges, to runs of these lengths."""
    lengths = as_ids(lengths, torch.int64, None, "seglen", caller)
    if lengths.is_cuda and not is_tracing() and torch.cuda.is_current_stream_capturing():
        # The lengths cannot be read during a capture, so they are made harmless instead.
        ends = lengths[:-1].clamp(0, total).cumsum(0).clamp(max=total)
        lengths = torch.nn.functional.pad(ends, (0, 1), value=total).diff(prepend=ends.new_zeros(1))
    elif not is_tracing():
        low, high = map(int, torch.aminmax(lengths)) if len(lengths) else (0, 0)
        if low < 0:
            raise DGLError(f"{caller}: a segment has the negative length {low}.")
        if high > total or lengths.sum() != total:
            raise DGLError(
                f"{caller}: the segment lengths add up to {sum(lengths.tolist())}, "
                f"but there are {total} rows."
            )
    return runs_relation(lengths.to(device), total)


def segments_of(seglen: Ids, value: Tensor, caller: str) -> Layouts:
    """The segments of the rows of `value`."""
    check_tensor(value, "the value", caller, may_be_complex=True)
    return segments(seglen, value.shape[0], caller, value.device)


def segment_reduce(seglen: Ids, value: Tensor, reducer: str = "sum") -> Tensor:
    """Reduce each run of consecutive rows.

    Args:
        seglen: The length of each run. They add up to the number of rows.
        value: The rows, as (rows, ...).
        reducer: "sum", "mean", "max" or "min". Default: "sum".

    Returns:
        A row for each run. An empty run gives 0.

    >>> dgl.ops.segment_reduce([2, 0, 1], torch.tensor([1.0, 2.0, 5.0]))
    tensor([3., 0., 5.])
    """
    check_choice(reducer, REDUCERS, "reducer", "segment_reduce")
    runs = segments_of(seglen, value, "segment_reduce")
    reduced = reduce_messages(runs, "copy", reducer, value, "e", caller="segment_reduce")
    return zero_masked(reduced, reducer)


def segment_softmax(seglen: Ids, value: Tensor) -> Tensor:
    """The softmax over each run of consecutive rows.

    Args:
        seglen: The length of each run. They add up to the number of rows.
        value: The rows, as (rows, ...).

    Returns:
        The weights, in the shape of `value`.

    >>> dgl.ops.segment_softmax([2, 1], torch.zeros(3))
    tensor([0.5000, 0.5000, 1.0000])
    """
    return edge_softmax(segments_of(seglen, value, "segment_softmax"), value)
