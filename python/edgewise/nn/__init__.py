"""Graph neural network layers, as torch modules."""

from edgewise.nn import conv, functional, utils
from edgewise.nn.conv import *  # noqa: F403
from edgewise.nn.functional import edge_softmax

__all__ = ["edge_softmax", "functional", "utils"]
__all__ += conv.__all__
