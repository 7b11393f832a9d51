"""Groups the edges that share both ends."""

from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.backend import FORMAT_CODES, context, converts_natively, core
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.plain import run_owners, stable_order
from edgewise._kernels.torch_private import assume, is_exporting, is_jit_tracing, is_tracing


class Coalesced(NamedTuple):
    """The distinct pairs, ascending. Pair i has the edges `order[starts[i] : starts[i + 1]]`."""

    src: Tensor
    dst: Tensor
    starts: Tensor
    order: Tensor

    def new_ids(self) -> Tensor:
        """The pair of each edge."""
        if is_tracing():
            pairs = run_owners(self.starts[1:], self.order.shape[0])
            return pairs.scatter(0, self.order.long(), pairs)
        pairs = torch.repeat_interleave(self.starts.diff(), output_size=self.order.shape[0])
        return torch.empty_like(pairs).index_copy_(0, self.order.long(), pairs)


def coalesce(edges: Layouts) -> Coalesced:
    """Group the edges. Those of one pair stay in id order."""
    (src, dst), count = edges.coo(), edges.num_edges
    # The kernel counts the edges of every source, which is a waste if nearly all have none.
    if not (converts_natively(src) and edges.is_plain() and edges.num_src < 16 * count + 1024):
        return _coalesce_by_sorting(src, dst)
    out = *[torch.empty_like(src) for _ in "uv"], src.new_empty(count + 1), torch.empty_like(src)
    coo = FORMAT_CODES["coo"], src, dst, None, edges.num_src, edges.num_dst
    if (pairs := core.coalesce(context(src), coo, out)) == count:
        return Coalesced(*out)
    return Coalesced(out[0][:pairs].clone(), out[1][:pairs].clone(), out[2][: pairs + 1], out[3])


def _coalesce_by_sorting(src: Tensor, dst: Tensor) -> Coalesced:
    order = stable_order(dst)
    order = order[stable_order(src[order])]
    src, dst, none = src[order], dst[order], src.new_full((1,), -1)
    is_first = (src != torch.cat([none, src])[:-1]) | (dst != torch.cat([none, dst])[:-1])
    firsts = is_first.nonzero().squeeze(1)
    if is_exporting() and not is_jit_tracing():
        assume(firsts.shape[0] < 2**62)  # Torch 2.4 will not slice what may be longer.
    starts = torch.cat([firsts, firsts.new_zeros(1) + src.shape[0]])
    return Coalesced(src[firsts], dst[firsts], starts.to(src.dtype), order.to(src.dtype))
