from edgewise.data.superpixel import *  # noqa: F403
