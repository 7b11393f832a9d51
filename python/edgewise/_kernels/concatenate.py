"""The edges of a batch of graphs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import FORMATS, context, converts_natively, core
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.torch_private import is_plain


def concatenate_edges(parts: Sequence[Layouts]) -> tuple[Tensor, Tensor]:
    """(sources, destinations) of the disjoint union of one or more relations of one id type."""
    like = parts[0].flatten()[2]
    edges = sum(part.num_edges for part in parts)
    if converts_natively(like) and is_plain() and all(part.has_plain_ids for part in parts):
        src, dst = like.new_empty(edges), like.new_empty(edges)
        sizes = sum(part.num_src for part in parts), sum(part.num_dst for part in parts)
        whole = (FORMATS["coo"], src, dst, None, *sizes)
        core.concatenate(context(like), [part.native("coo") for part in parts], whole)
        return src, dst
    sizes_of_parts = like.new_tensor([(p.num_src, p.num_dst, p.num_edges) for p in parts]).T
    starts = sizes_of_parts[:2].cumsum(1, dtype=like.dtype) - sizes_of_parts[:2]
    shifts = starts.repeat_interleave(sizes_of_parts[2], dim=1, output_size=edges)
    sources, destinations = zip(*(part.coo() for part in parts), strict=True)
    return torch.cat(sources) + shifts[0], torch.cat(destinations) + shifts[1]
