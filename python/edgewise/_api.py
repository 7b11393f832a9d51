"""Every public name here is offered by both `edgewise` and `dgl`, a module with all below it."""

from edgewise import base as base
from edgewise import cuda as cuda
from edgewise import data as data
from edgewise import dataloading as dataloading
from edgewise import distributed as distributed
from edgewise import export as export
from edgewise import function as function
from edgewise import geometry as geometry
from edgewise import metrics as metrics
from edgewise import nn as nn
from edgewise import ops as ops
from edgewise import optim as optim
from edgewise import random as random
from edgewise import sampling as sampling
from edgewise import sparse as sparse
from edgewise import storages as storages
from edgewise import transforms as transforms
from edgewise import traversal as traversal
from edgewise import utils as utils
from edgewise._kernels.tracing import trace as trace
from edgewise.base import *  # noqa: F403
from edgewise.dataloading import LazyFeature as LazyFeature
from edgewise.dataloading import set_dst_lazy_features as set_dst_lazy_features
from edgewise.dataloading import set_edge_lazy_features as set_edge_lazy_features
from edgewise.dataloading import set_node_lazy_features as set_node_lazy_features
from edgewise.dataloading import set_src_lazy_features as set_src_lazy_features
from edgewise.doctor import doctor as doctor
from edgewise.graph import *  # noqa: F403
from edgewise.interop import *  # noqa: F403
from edgewise.io import *  # noqa: F403
from edgewise.legacy import *  # noqa: F403
from edgewise.measures import *  # noqa: F403
from edgewise.random import seed as seed
from edgewise.transforms import *  # noqa: F403
from edgewise.traversal import *  # noqa: F403
