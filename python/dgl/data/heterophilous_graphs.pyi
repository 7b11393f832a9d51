from edgewise.data.heterophilous_graphs import *  # noqa: F403
