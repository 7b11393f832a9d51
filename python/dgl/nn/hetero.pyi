from edgewise.nn.hetero import *  # noqa: F403
