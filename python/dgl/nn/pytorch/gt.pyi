from edgewise.nn.gt import *  # noqa: F403
