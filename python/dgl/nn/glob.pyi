from edgewise.nn.glob import *  # noqa: F403
