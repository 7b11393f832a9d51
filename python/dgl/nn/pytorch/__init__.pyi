from edgewise.nn import *  # noqa: F403
from edgewise.nn.conv import *  # noqa: F403
