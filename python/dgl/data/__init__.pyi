from edgewise.data import *  # noqa: F403
