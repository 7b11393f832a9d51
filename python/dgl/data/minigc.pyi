from edgewise.data.minigc import *  # noqa: F403
