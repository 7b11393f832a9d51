"""Layer-neighbour sampling among given candidates. A GPU without kernels asks the CPU."""

from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.sampling.memory import kernel_device
from edgewise._kernels.sampling.neighbors import Picks
from edgewise._kernels.sampling.relabel import relabel


class LaborRule(NamedTuple):
    """See edgewise/labor.h."""

    fanout: int
    rounds: int
    key: int
    next_key: int | None
    progress: float


def labor(
    candidates: Picks, num_nodes: int, weights: Tensor | None, rule: LaborRule
) -> tuple[Picks, Tensor]:
    """(the picks, their float64 importances). See edgewise/labor.h."""
    nodes = candidates.nodes.to(kernel_device(candidates.nodes))
    labels = relabel(nodes[:0], nodes, num_nodes)[1] if rule.rounds else None
    if weights is not None and weights.dtype == torch.uint8:
        weights = weights.bool()
    weights = None if weights is None else weights.detach().to(nodes.device, torch.float64)
    importances = torch.empty_like(nodes, dtype=torch.float64)
    core.labor(
        context(nodes),
        (candidates.offsets.to(nodes.device), nodes, labels, weights),
        rule,
        importances,
    )
    kept = importances.nonzero().squeeze(1)
    device = candidates.nodes.device
    return candidates.kept(kept.to(device)), importances.index_select(0, kept).to(device)
