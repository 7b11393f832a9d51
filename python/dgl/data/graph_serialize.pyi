from edgewise.data.graph_serialize import *  # noqa: F403
