from edgewise.distributed import *  # noqa: F403
