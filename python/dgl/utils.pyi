from edgewise.utils import *  # noqa: F403
