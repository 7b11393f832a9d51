from edgewise.data.actor import *  # noqa: F403
