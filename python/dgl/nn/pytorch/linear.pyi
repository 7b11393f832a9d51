from edgewise.nn.linear import *  # noqa: F403
