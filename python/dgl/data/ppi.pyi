from edgewise.data.ppi import *  # noqa: F403
