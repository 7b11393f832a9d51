"""Groups the edges that share both ends."""

from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.layouts import Layouts


class Coalesced(NamedTuple):
    """The distinct pairs, ascending. Pair i has the edges `order[starts[i] : starts[i + 1]]`."""

    src: Tensor
    dst: Tensor
    starts: Tensor
    order: Tensor

    def new_ids(self) -> Tensor:
        """The pair of each edge."""
        pairs = torch.repeat_interleave(self.starts.diff(), output_size=self.order.shape[0])
        return torch.empty_like(pairs).index_copy_(0, self.order.long(), pairs)


def coalesce(edges: Layouts) -> Coalesced:
    """Group the edges. Those of one pair stay in id order."""
    src, dst = edges.coo()
    order = dst.argsort(stable=True)
    order = order[src[order].argsort(stable=True)]
    src, dst = src[order], dst[order]
    is_start = torch.ones(edges.num_edges + 1, dtype=torch.bool, device=src.device)
    is_start[1:-1] = (src[1:] != src[:-1]) | (dst[1:] != dst[:-1])
    starts = is_start.nonzero().squeeze(1)
    return Coalesced(src[starts[:-1]], dst[starts[:-1]], starts.to(src.dtype), order.to(src.dtype))
