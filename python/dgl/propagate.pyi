from edgewise.traversal import *  # noqa: F403
