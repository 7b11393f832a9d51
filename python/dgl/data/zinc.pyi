from edgewise.data.zinc import *  # noqa: F403
