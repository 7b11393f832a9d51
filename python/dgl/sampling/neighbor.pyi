from edgewise.sampling.neighbor import *  # noqa: F403
