from edgewise.sampling.negative import *  # noqa: F403
