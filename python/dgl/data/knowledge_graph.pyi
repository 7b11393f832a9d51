from edgewise.data.knowledge_graph import *  # noqa: F403
