"""Graph convolutions."""

from edgewise.nn.conv.dotgatconv import DotGatConv
from edgewise.nn.conv.gatconv import GATConv
from edgewise.nn.conv.gatv2conv import GATv2Conv
from edgewise.nn.conv.graphconv import GraphConv
from edgewise.nn.conv.sageconv import SAGEConv

__all__ = ["DotGatConv", "GATConv", "GATv2Conv", "GraphConv", "SAGEConv"]
