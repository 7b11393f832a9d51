from edgewise.data.qm7b import *  # noqa: F403
