from edgewise.sparse import *  # noqa: F403
