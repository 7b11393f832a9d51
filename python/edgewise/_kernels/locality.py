"""The plan that takes a large graph's rows community by community (see edgewise/locality.h)."""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import tracing
from edgewise._kernels.backend import context, core
from edgewise._kernels.layouts import Layouts

# Features smaller than this stay cached in any order.
LEAST_BYTES = 1 << 23
# Narrower rows share cache lines with those of other communities.
LEAST_ROW_BYTES = 32
# With fewer edges per node, too few rows are read twice to make up for writing out of order.
LEAST_DEGREE = 4
# The plan costs about one op and saves a third of each later one. A graph used once never pays.
USES_BEFORE_PLANNING = 2

_ORDER = "node order"
_PARTS = ("indptr", "indices", "edge ids")


def gathering(layouts: Layouts, name: str, features: Tensor) -> tuple[Any, ...]:
    """Like `layouts.native(name)`, for an op that gathers the rows of these node features."""
    adjacency = layouts.native(name)
    if features.nbytes < LEAST_BYTES or not _can_gain(layouts, name, features):
        return adjacency
    layouts.large_gathers += 1
    if layouts.large_gathers <= USES_BEFORE_PLANNING:
        return adjacency
    order = layouts.real_plan(_ORDER, lambda: _find_order(adjacency))
    if not len(order):
        return adjacency
    names = [f"{name} in node order: {part}" for part in _PARTS]
    if names[-1] not in layouts.plans:
        tracing.note_conversion(f"{name} -> {name} by community")
        with torch.inference_mode(False):
            arrays = [order.new_empty(size) for size in (len(order) + 1, *[layouts.num_edges] * 2)]
        core.reorder_rows(context(order), adjacency, (adjacency[0], *arrays, *adjacency[4:], order))
        layouts.plans.update(zip(names, arrays, strict=True))
    return (adjacency[0], *(layouts.plans[part] for part in names), *adjacency[4:], order)


def _can_gain(layouts: Layouts, name: str, features: Tensor) -> bool:
    return (
        features.is_cpu
        and features.nbytes >= LEAST_ROW_BYTES * len(features)
        and name != "coo"
        and name in layouts.formats
        and layouts.num_src == layouts.num_dst
        and LEAST_DEGREE * layouts.num_dst <= layouts.num_edges < 2**31
    )


def _find_order(adjacency: tuple[Any, ...]) -> Tensor:
    """Empty if the nodes' own order is about as good."""
    order = adjacency[1].new_empty(adjacency[4], dtype=torch.int32)
    return (
        order if core.order_by_community(context(order), adjacency, order) else order.new_empty(0)
    )
