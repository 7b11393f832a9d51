from edgewise.data.utils import *  # noqa: F403
