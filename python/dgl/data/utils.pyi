from edgewise.data.utils import *  # noqa: F403
from edgewise.data.utils import _get_dgl_url as _get_dgl_url
