from edgewise.base import *  # noqa: F403
