from edgewise.data.fakenews import *  # noqa: F403
