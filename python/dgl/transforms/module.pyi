from edgewise.transforms.module import *  # noqa: F403
