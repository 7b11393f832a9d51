from edgewise.data.pattern import *  # noqa: F403
