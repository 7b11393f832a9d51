from edgewise.data.sbm import *  # noqa: F403
