from edgewise.nn.factory import *  # noqa: F403
