"""SpMM on rows such as (channels, 3), where a weight for each channel scales a short vector.

The CPU kernel works through the last dimension, which would leave most lanes of a register idle.
So the node features are transposed, which costs little beside the edges.
"""

import math

from torch import Tensor

from edgewise._kernels.layouts import Layouts

_LONGEST_RUN = 12
_LEAST_CHANNELS = 32
_LEAST_EDGES_PER_NODE = 4


def channels_last(layouts: Layouts, rows: Tensor, weights: Tensor) -> tuple[Tensor, Tensor] | None:
    """Node features as (nodes, run, channels) and weights as (edges, 1, channels), if that pays."""
    channels, run = rows.shape[1], math.prod(rows.shape[2:])
    if channels < _LEAST_CHANNELS or not 1 < run <= _LONGEST_RUN or not rows.is_cpu:
        return None
    if weights.shape[1] != channels or math.prod(weights.shape[2:]) != 1:
        return None
    if layouts.num_edges < _LEAST_EDGES_PER_NODE * max(layouts.num_src, layouts.num_dst, 1):
        return None
    return rows.flatten(2).transpose(1, 2), weights.reshape(-1, 1, channels)
