"""What the attention layers have in common."""

import math

from torch import Tensor, nn

from edgewise._kernels.sizes import is_certain
from edgewise._kernels.torch_private import is_plain
from edgewise.errors import DGLError


def head_size(layer: nn.Module, feat_size: int, num_heads: int) -> int:
    if num_heads < 1 or feat_size % num_heads:
        raise DGLError(
            f"{type(layer).__name__}: feat_size ({feat_size}) must be divisible by "
            f"num_heads ({num_heads})."
        )
    return feat_size // num_heads


def masked_softmax(scores: Tensor, dim: int) -> Tensor:
    """The softmax, with zeros in place of NaN for a node whose every score is -inf."""
    if is_certain(scores.shape[dim] == 0):
        return scores
    closed = scores.detach().amax(dim, keepdim=True) == -math.inf
    if closed.is_cpu and is_plain(closed) and not closed.any():  # On a GPU, asking would wait.
        return scores.softmax(dim)
    return scores.masked_fill(closed, 0).softmax(dim).masked_fill(closed, 0)
