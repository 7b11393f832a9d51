from edgewise.data.geom_gcn import *  # noqa: F403
