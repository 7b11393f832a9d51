"""The plan that gives a GPU a large graph's int64 ids as int32, which halves their traffic."""

from typing import Any

from edgewise._kernels.devices import may_keep_results
from edgewise._kernels.layouts import Layouts

# The ids of fewer edges stay in the cache.
LEAST_EDGES = 1 << 20
# A sampled block is gone before it would repay the copy.
_USES_BEFORE_NARROWING = 4
_PARTS = ("first", "second", "edge ids")


def narrowed(layouts: Layouts, name: str) -> tuple[Any, ...]:
    """Like `layouts.native(name)`, for a relation on a GPU."""
    code, *rest = adjacency = layouts.native(name)
    is_wide = layouts.idtype.itemsize == 8 and max(layouts.sizes) < 2**31
    if not (is_wide and layouts.num_edges >= LEAST_EDGES and name in layouts.formats):
        return adjacency
    layouts.large_gathers += 1
    keys = [f"{name} as int32: {part}" for part in _PARTS]
    if keys[0] not in layouts.plans and (
        layouts.large_gathers <= _USES_BEFORE_NARROWING or not may_keep_results(layouts.device)
    ):
        return adjacency
    arrays = [
        None if ids is None else layouts.real_plan(key, ids.int)
        for key, ids in zip(keys, rest, strict=False)
    ]
    return (code, *arrays, *rest[len(_PARTS) :])
