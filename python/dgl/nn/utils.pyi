from edgewise.nn.utils import *  # noqa: F403
