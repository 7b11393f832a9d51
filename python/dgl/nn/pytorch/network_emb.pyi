from edgewise.nn.network_emb import *  # noqa: F403
