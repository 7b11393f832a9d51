"""The edges of a batch of graphs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import FORMATS, context, converts_natively, core
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.torch_private import is_plain


def concatenate_edges(parts: Sequence[Layouts]) -> tuple[Tensor, Tensor]:
    """(sources, destinations) of the disjoint union of relations with one id type and device."""
    coos = [part.formats.get("coo") or part.coo() for part in parts]
    sizes = [(part.num_src, part.num_dst, part.num_edges) for part in parts]
    num_src, num_dst, edges = map(sum, zip(*sizes, strict=True))
    like = coos[0][0]
    if converts_natively(like) and is_plain() and all(part.has_plain_ids for part in parts):
        src, dst = like.new_empty(edges), like.new_empty(edges)
        core.concatenate(
            context(like), coos, sizes, (FORMATS["coo"], src, dst, None, num_src, num_dst)
        )
        return src, dst
    counts = like.new_tensor(sizes).T
    starts = counts[:2].cumsum(1, dtype=like.dtype) - counts[:2]
    shifts = starts.repeat_interleave(counts[2], dim=1, output_size=edges)
    sources, destinations = zip(*coos, strict=True)
    return torch.cat(sources) + shifts[0], torch.cat(destinations) + shifts[1]
