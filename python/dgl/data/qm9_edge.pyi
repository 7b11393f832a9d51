from edgewise.data.qm9_edge import *  # noqa: F403
