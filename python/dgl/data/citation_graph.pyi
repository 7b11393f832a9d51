from edgewise.data.citation_graph import *  # noqa: F403
