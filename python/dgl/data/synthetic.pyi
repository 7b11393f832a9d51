from edgewise.data.synthetic import *  # noqa: F403
