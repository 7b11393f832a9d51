from edgewise.data.reddit import *  # noqa: F403
