"""Index arithmetic on runs of consecutive integers."""

import torch
from torch import Tensor

from edgewise._kernels.plain import count_ids, run_owners
from edgewise._kernels.sizes import size_from
from edgewise._kernels.torch_private import is_jit_tracing, is_tracing


def expand_ranges(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """List the integers of several ranges: (the range each belongs to, the integer)."""
    lengths = lengths.long()
    if is_tracing():
        owners = run_owners(lengths.cumsum(0), size_from(lengths.sum()))
    else:
        owners = torch.repeat_interleave(lengths)
    shifts = starts - (lengths.cumsum(0) - lengths)
    positions = torch.arange(owners.shape[0], device=owners.device)
    return owners, positions.add_(shifts.index_select(0, owners))


def expand_rows(indptr: Tensor, rows: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """`expand_ranges` for some rows of a compressed format, which has `total` entries."""
    starts = indptr.index_select(0, rows)
    owners, positions = expand_ranges(starts, indptr[1:].index_select(0, rows) - starts)
    # AOTInductor tries out its GPU kernels on ids that are all 0.
    if is_tracing() and not is_jit_tracing():
        positions = positions.clamp(max=total - 1)
    return owners, positions


def ranks(kept: Tensor, count: int) -> Tensor:
    """Map each of `count` ids to its position in `kept`, or to -1."""
    positions = torch.arange(kept.shape[0], dtype=kept.dtype, device=kept.device)
    return kept.new_full((count,), -1).index_copy_(0, kept.long(), positions)


def complement(ids: Tensor, count: int) -> Tensor:
    """The ids below `count` that are not in `ids`, ascending."""
    if is_tracing():  # TorchScript cannot fill with a boolean.
        kept = count_ids(ids, count) == 0
    else:
        kept = torch.ones(count, dtype=torch.bool, device=ids.device)
        kept.index_fill_(0, ids.long(), False)
    return kept.nonzero().squeeze(1).to(ids.dtype)
