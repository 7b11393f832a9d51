from edgewise.data.gindt import *  # noqa: F403
