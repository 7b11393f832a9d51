from edgewise.sampling import *  # noqa: F403
