from edgewise.data.bitcoinotc import *  # noqa: F403
