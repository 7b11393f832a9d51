from edgewise.data.gnn_benchmark import *  # noqa: F403
