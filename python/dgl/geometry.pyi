from edgewise.geometry import *  # noqa: F403
