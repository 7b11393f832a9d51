from edgewise.legacy.mpops import *  # noqa: F403
