from edgewise.data.tree import *  # noqa: F403
