from edgewise.legacy.raw_ops import _select_pinsage_neighbors as _select_pinsage_neighbors
from edgewise.sampling.pinsage import *  # noqa: F403
