from edgewise.data.lrgb import *  # noqa: F403
