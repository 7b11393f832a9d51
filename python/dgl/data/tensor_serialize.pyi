from edgewise.data.tensor_serialize import *  # noqa: F403
