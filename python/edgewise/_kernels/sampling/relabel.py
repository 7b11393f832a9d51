"""Numbers ids in the order in which they first appear: a table on the CPU, and sorts elsewhere."""

import torch
from torch import Tensor

from edgewise._kernels.backend import context, converts_natively, core


def relabel(
    known: Tensor, ids: Tensor, bound: int, overwrite: bool = False
) -> tuple[Tensor, Tensor]:
    """(`known` followed by the other ids as they first appear, the place of each of `ids` in that).

    All ids lie below `bound`. With `overwrite` the places may take the memory of `ids`.
    """
    if not converts_natively(ids):
        return _relabel_by_sorting(known, ids)
    labels = ids if overwrite else torch.empty_like(ids)
    unique = ids.new_empty(known.shape[0] + min(bound, ids.shape[0]))
    count = core.relabel(context(ids), bound, known, ids, (labels, unique))
    return (unique[:count] if 2 * count >= unique.shape[0] else unique[:count].clone()), labels


def locate(known: Tensor, ids: Tensor, bound: int) -> Tensor:
    """The first place of each of `ids` in `known`, or -1. All ids lie below `bound`."""
    if converts_natively(ids):
        labels = torch.empty_like(ids)
        core.relabel(context(ids), bound, known, ids, (labels, None))
        return labels
    if known.shape[0] == 0:
        return torch.full_like(ids, -1)
    keys, order = known.sort(stable=True)
    at = torch.searchsorted(keys, ids).clamp_(max=known.shape[0] - 1)
    return order[at].masked_fill_(keys[at] != ids, -1).to(ids.dtype)


def _relabel_by_sorting(known: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    both = torch.cat([known, ids])
    places = torch.arange(both.shape[0], device=both.device)
    distinct, groups = both.unique(return_inverse=True)
    first = places.new_empty(distinct.shape[0])
    first = first.scatter_reduce_(0, groups, places, "amin", include_self=False)[groups]
    has_label = (first == places) | (places < known.shape[0])
    labels = (has_label.cumsum(0) - 1)[first[known.shape[0] :]]
    return both[has_label], labels.to(ids.dtype)
