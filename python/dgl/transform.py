"""The name of `dgl.transforms` before DGL 0.8."""

import warnings

from dgl._aliases import OLD_TRANSFORM
from edgewise.transforms import *  # noqa: F403

warnings.warn(OLD_TRANSFORM, DeprecationWarning, stacklevel=2)
