from edgewise.data.tu import *  # noqa: F403
