from edgewise.export import *  # noqa: F403
