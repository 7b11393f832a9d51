"""Asks the core which way to compute a result. The reasons are in edgewise/plan.h and src/plan.

Small features are answered here, since asking would cost a small call more than it can save.
"""

from torch import Tensor

from edgewise._kernels.backend import COMBINES, FORMAT_CODES, TARGETS, core
from edgewise._kernels.layouts import Layouts

# Fewer edges gain nothing from another form of their rows.
LEAST_PLANNED_EDGES = 1 << 12
LEAST_SORTED_BYTES: int = core.LEAST_SORTED_BYTES
LEAST_REORDERED_BYTES: int = core.LEAST_REORDERED_BYTES
USES_BEFORE_REORDERING: int = core.USES_BEFORE_REORDERING


def sddmm_format(
    layouts: Layouts, lhs: Tensor, combine: str, lhs_target: str, rhs_target: str
) -> str:
    """The format in which to compute `lhs combine rhs` on each edge."""
    if combine == "dot" and lhs.nbytes >= LEAST_SORTED_BYTES:
        message = COMBINES[combine], TARGETS[lhs_target], TARGETS[rhs_target]
        code = core.sorted_format(_facts(layouts), _size(lhs), *message)
        if code is not None:
            return list(FORMAT_CODES)[code]
    return layouts.origin


def gains_from_locality(layouts: Layouts, name: str, features: Tensor) -> bool:
    """Whether an op that gathers `features` in the format `name` may gain from a row order."""
    return features.is_cpu and core.gains_from_locality(
        _facts(layouts), FORMAT_CODES[name], _size(features)
    )


def may_gain_from_locality(layouts: Layouts, name: str) -> bool:
    """Whether `gains_from_locality` holds of the format `name` for large enough features."""
    return core.gains_from_locality(_facts(layouts), FORMAT_CODES[name], (1, 1 << 40))


def maps_before_sum(
    layouts: Layouts, in_size: int, out_size: int, input_learns: bool, weight_learns: bool
) -> bool:
    """Whether a linear map costs less before the sum over neighbours than after it.

    `input_learns` and `weight_learns` say which of the two need a gradient.
    """
    return core.maps_before_sum(*layouts.sizes, in_size, out_size, input_learns, weight_learns)


def _facts(layouts: Layouts) -> tuple[int, int, int, list[int], list[int], bool]:
    made = [FORMAT_CODES[name] for name in layouts.made()]
    allowed = [FORMAT_CODES[name] for name in layouts.allowed]
    return (*layouts.sizes, made, allowed, layouts.device.type == "cuda")


def _size(features: Tensor) -> tuple[int, int]:
    return features.shape[0], features.nbytes
