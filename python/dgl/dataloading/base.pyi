from edgewise.dataloading import *  # noqa: F403
