from edgewise.nn.link import *  # noqa: F403
