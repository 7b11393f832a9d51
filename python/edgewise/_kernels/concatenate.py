"""The edges and features of a batch of graphs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import FLOATS, FORMAT_CODES, context, converts_natively, core
from edgewise._kernels.heap import prepare_for_minibatches
from edgewise._kernels.layouts import Compressed, Layouts
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.plain import run_owners
from edgewise._kernels.torch_private import in_forward_mode, is_plain, is_tracing

# For longer pieces, torch's threads make up for the time that it spends on each.
_MOST_PIECE_BYTES = 1 << 16
_COPIED_TYPES = FLOATS | {torch.bool, torch.uint8, torch.int32, torch.int64}


def concatenate_edges(parts: Sequence[Layouts]) -> tuple[Tensor, Tensor]:
    """(sources, destinations) of the disjoint union of relations with one id type and device."""
    is_traced = is_tracing()
    coos = [part.coo() if is_traced else part.formats.get("coo") or part.coo() for part in parts]
    return _shifted(parts, coos, [part.sizes for part in parts])


def concatenate_compressed(parts: Sequence[Layouts], name: str) -> Compressed:
    """The "csr" or "csc" of that union, from those that all `parts` have. Nothing is sorted."""
    formats: list[Compressed] = [part.formats[name] for part in parts]
    far = "v" if name == "csr" else "u"
    like = formats[0].indices
    is_in_id_order = all(each.edge_ids is None for each in formats)

    def ids_of(each: Compressed) -> Tensor:
        if each.edge_ids is not None:
            return each.edge_ids
        return torch.arange(each.indices.shape[0], dtype=like.dtype, device=like.device)

    indices, edge_ids = _shifted(
        parts,
        [(each.indices, ids_of(each)) for each in formats],
        [(part.count(far), part.num_edges, part.num_edges) for part in parts],
    )
    # Each part's first offset is the last of the part before it.
    offsets = [formats[0].indptr, *(each.indptr[1:] for each in formats[1:])]
    lengths, edges = like.new_tensor(
        [[len(each) for each in offsets], [p.num_edges for p in parts]]
    )
    indptr = torch.cat(offsets)
    starts = edges.cumsum(0, dtype=like.dtype) - edges
    indptr += starts.repeat_interleave(lengths, output_size=indptr.shape[0])
    return Compressed(indptr, indices, None if is_in_id_order else edge_ids)


def _shifted(
    parts: Sequence[Layouts], pairs: list[tuple[Tensor, Tensor]], sizes: list[tuple[int, int, int]]
) -> tuple[Tensor, Tensor]:
    """Both lists of ids end to end, where each part's ids follow those of the parts before it.

    `sizes` has each part's (number of first ids, number of second ids, length).
    """
    num_first, num_second, length = map(sum, zip(*sizes, strict=True))
    like = pairs[0][0]
    if converts_natively(like) and is_plain() and all(part.has_plain_ids for part in parts):
        prepare_for_minibatches()
        first, second = like.new_empty(length), like.new_empty(length)
        out = (FORMAT_CODES["coo"], first, second, None, num_first, num_second)
        core.concatenate(context(like), pairs, sizes, out)
        return first, second
    if is_tracing():  # The sizes must not become a constant.
        shifted: tuple[list[Tensor], list[Tensor]] = [], []
        for side in (0, 1):
            start = 0
            for pair, own in zip(pairs, sizes, strict=True):
                shifted[side].append((pair[side] + start).to(like.dtype))
                start = start + own[side]
        return torch.cat(shifted[0]), torch.cat(shifted[1])
    counts = like.new_tensor(sizes).T
    starts = counts[:2].cumsum(1, dtype=like.dtype) - counts[:2]
    shifts = starts.repeat_interleave(counts[2], dim=1, output_size=length)
    firsts, seconds = zip(*pairs, strict=True)
    return torch.cat(firsts) + shifts[0], torch.cat(seconds) + shifts[1]


def concatenate_rows(values: list[Tensor], rows: int) -> Tensor | None:
    """`torch.cat(values)`, which has this many rows. None unless the pieces are short, alike,
    contiguous, on the CPU and without gradients."""
    like = values[0]
    if not (
        is_plain(like)
        and like.is_cpu
        and like.nbytes <= _MOST_PIECE_BYTES
        and not in_forward_mode()
        and not [v for v in values if type(v) is not Tensor or v.requires_grad or v.is_neg()]
    ):
        return None
    out = like.new_empty(rows, *like.shape[1:])
    return out if core.concatenate_rows(context(out), values, out) else None


def interleave_runs(a: Tensor, a_lengths: Tensor, b: Tensor, b_lengths: Tensor) -> Tensor:
    """The first run of rows of `a`, the first of `b`, the second of `a` and so on.

    Both have rows of one shape and type, and as many runs, whose lengths add up to their rows.
    """
    total = a.shape[0] + b.shape[0]
    if _are_plain_bytes(a, b) and is_plain(a_lengths, b_lengths) and a.numel():
        out = a.new_empty((total, *a.shape[1:]))
        runs = (a.contiguous(), a_lengths.contiguous()), (b.contiguous(), b_lengths.contiguous())
        core.interleave_runs(context(out), *runs, a.nbytes // a.shape[0], out)
        return out
    # Each run moves as a whole, so nothing needs sorting.
    a_ends, b_ends = a_lengths.cumsum(0), b_lengths.cumsum(0)
    lengths = torch.stack([a_lengths, b_lengths], 1).view(-1)
    shifts = torch.stack([b_lengths - b_ends, a.shape[0] - a_ends], 1).view(-1)
    if is_tracing():
        order = shifts.index_select(0, run_owners(lengths.cumsum(0), total))
    else:
        order = shifts.repeat_interleave(lengths, output_size=total)
    return torch.cat([a, b]).index_select(0, order.add_(torch.arange(total, device=order.device)))


def _are_plain_bytes(*tensors: Tensor) -> bool:
    """Whether copying their memory on the CPU is all that a copy of the tensors would do."""
    return (
        is_plain(*tensors)
        and not wants_derivative(*tensors)
        and all(converts_natively(t) and t.dtype in _COPIED_TYPES for t in tensors)
    )
