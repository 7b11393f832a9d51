from edgewise.nn.explain import *  # noqa: F403
