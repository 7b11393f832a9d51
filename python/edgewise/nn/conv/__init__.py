"""Graph convolutions."""

from edgewise.nn.conv.cfconv import CFConv
from edgewise.nn.conv.dotgatconv import DotGatConv
from edgewise.nn.conv.gatconv import GATConv
from edgewise.nn.conv.gatv2conv import GATv2Conv
from edgewise.nn.conv.ginconv import GINConv
from edgewise.nn.conv.gineconv import GINEConv
from edgewise.nn.conv.graphconv import GraphConv
from edgewise.nn.conv.hgtconv import HGTConv
from edgewise.nn.conv.nnconv import NNConv
from edgewise.nn.conv.relgraphconv import RelGraphConv
from edgewise.nn.conv.sageconv import SAGEConv

__all__ = [
    "CFConv",
    "DotGatConv",
    "GATConv",
    "GATv2Conv",
    "GINConv",
    "GINEConv",
    "GraphConv",
    "HGTConv",
    "NNConv",
    "RelGraphConv",
    "SAGEConv",
]
