from edgewise.optim import *  # noqa: F403
