"""Graph neural network layers, as torch modules."""

from edgewise.nn import conv as conv
from edgewise.nn import functional as functional
from edgewise.nn import utils as utils
from edgewise.nn.conv import *  # noqa: F403
from edgewise.nn.functional import edge_softmax as edge_softmax
from edgewise.nn.sparse_emb import NodeEmbedding as NodeEmbedding
