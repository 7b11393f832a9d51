from edgewise.legacy.multiprocessing import *  # noqa: F403
