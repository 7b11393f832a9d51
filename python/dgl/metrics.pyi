from edgewise.metrics import *  # noqa: F403
