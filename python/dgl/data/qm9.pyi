from edgewise.data.qm9 import *  # noqa: F403
