from edgewise.measures.homophily import *  # noqa: F403
