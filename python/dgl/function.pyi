from edgewise.function import *  # noqa: F403
from edgewise.legacy.functions import copy_edge as copy_edge
from edgewise.legacy.functions import copy_src as copy_src
from edgewise.legacy.functions import src_mul_edge as src_mul_edge
