from edgewise.data.dgl_dataset import *  # noqa: F403
