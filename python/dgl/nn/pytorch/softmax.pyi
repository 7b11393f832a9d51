from edgewise.nn.functional import *  # noqa: F403
