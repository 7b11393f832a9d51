from edgewise.data.gdelt import *  # noqa: F403
