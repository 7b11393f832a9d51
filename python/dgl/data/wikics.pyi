from edgewise.data.wikics import *  # noqa: F403
