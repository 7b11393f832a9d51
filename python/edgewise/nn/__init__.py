"""Graph neural network layers, as torch modules."""

from edgewise.nn import conv as conv
from edgewise.nn import explain as explain
from edgewise.nn import factory as factory
from edgewise.nn import functional as functional
from edgewise.nn import glob as glob
from edgewise.nn import gt as gt
from edgewise.nn import hetero as hetero
from edgewise.nn import linear as linear
from edgewise.nn import link as link
from edgewise.nn import network_emb as network_emb
from edgewise.nn import utils as utils
from edgewise.nn.conv import *  # noqa: F403
from edgewise.nn.explain import *  # noqa: F403
from edgewise.nn.factory import *  # noqa: F403
from edgewise.nn.functional import edge_softmax as edge_softmax
from edgewise.nn.glob import *  # noqa: F403
from edgewise.nn.gt import *  # noqa: F403
from edgewise.nn.hetero import *  # noqa: F403
from edgewise.nn.linear import *  # noqa: F403
from edgewise.nn.link import *  # noqa: F403
from edgewise.nn.network_emb import *  # noqa: F403
from edgewise.nn.sparse_emb import NodeEmbedding as NodeEmbedding
from edgewise.nn.utils import *  # noqa: F403
