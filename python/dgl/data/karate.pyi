from edgewise.data.karate import *  # noqa: F403
