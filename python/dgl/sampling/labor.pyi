from edgewise.sampling.labor import *  # noqa: F403
