from edgewise.data.fraud import *  # noqa: F403
