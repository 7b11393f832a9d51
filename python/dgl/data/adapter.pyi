from edgewise.data.adapter import *  # noqa: F403
