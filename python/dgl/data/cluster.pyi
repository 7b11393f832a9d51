from edgewise.data.cluster import *  # noqa: F403
