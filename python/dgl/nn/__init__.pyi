from dgl.nn import pytorch as pytorch
from edgewise.nn import *  # noqa: F403
from edgewise.nn.conv import *  # noqa: F403
