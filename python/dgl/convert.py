from edgewise.graph import *  # noqa: F403
