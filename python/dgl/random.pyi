from edgewise.random import *  # noqa: F403
