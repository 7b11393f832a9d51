from edgewise.legacy.backend import *  # noqa: F403
