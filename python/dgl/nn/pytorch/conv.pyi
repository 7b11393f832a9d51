from edgewise.nn.conv import *  # noqa: F403
