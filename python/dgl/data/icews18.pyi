from edgewise.data.icews18 import *  # noqa: F403
