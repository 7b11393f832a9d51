from edgewise.ops import *  # noqa: F403
