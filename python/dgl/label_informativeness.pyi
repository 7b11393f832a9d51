from edgewise.measures.informativeness import *  # noqa: F403
