from edgewise.legacy.raw_ops import *  # noqa: F403
