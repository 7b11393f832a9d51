"""Graph convolutions."""

from edgewise.nn.conv.agnnconv import AGNNConv
from edgewise.nn.conv.appnpconv import APPNPConv
from edgewise.nn.conv.atomicconv import AtomicConv
from edgewise.nn.conv.cfconv import CFConv
from edgewise.nn.conv.chebconv import ChebConv
from edgewise.nn.conv.densechebconv import DenseChebConv
from edgewise.nn.conv.densegraphconv import DenseGraphConv
from edgewise.nn.conv.densesageconv import DenseSAGEConv
from edgewise.nn.conv.dgnconv import DGNConv
from edgewise.nn.conv.dotgatconv import DotGatConv
from edgewise.nn.conv.edgeconv import EdgeConv
from edgewise.nn.conv.edgegatconv import EdgeGATConv
from edgewise.nn.conv.edgeweightnorm import EdgeWeightNorm
from edgewise.nn.conv.egatconv import EGATConv
from edgewise.nn.conv.egnnconv import EGNNConv
from edgewise.nn.conv.gatconv import GATConv
from edgewise.nn.conv.gatedgcnconv import GatedGCNConv
from edgewise.nn.conv.gatedgraphconv import GatedGraphConv
from edgewise.nn.conv.gatv2conv import GATv2Conv
from edgewise.nn.conv.gcn2conv import GCN2Conv
from edgewise.nn.conv.ginconv import GINConv
from edgewise.nn.conv.gineconv import GINEConv
from edgewise.nn.conv.gmmconv import GMMConv
from edgewise.nn.conv.graphconv import GraphConv
from edgewise.nn.conv.grouprevres import GroupRevRes
from edgewise.nn.conv.hgtconv import HGTConv
from edgewise.nn.conv.nnconv import NNConv
from edgewise.nn.conv.pnaconv import PNAConv
from edgewise.nn.conv.relgraphconv import RelGraphConv
from edgewise.nn.conv.sageconv import SAGEConv
from edgewise.nn.conv.sgconv import SGConv
from edgewise.nn.conv.tagconv import TAGConv
from edgewise.nn.conv.twirlsconv import TWIRLSConv, TWIRLSUnfoldingAndAttention

__all__ = [
    "AGNNConv",
    "APPNPConv",
    "AtomicConv",
    "CFConv",
    "ChebConv",
    "DGNConv",
    "DenseChebConv",
    "DenseGraphConv",
    "DenseSAGEConv",
    "DotGatConv",
    "EGATConv",
    "EGNNConv",
    "EdgeConv",
    "EdgeGATConv",
    "EdgeWeightNorm",
    "GATConv",
    "GATv2Conv",
    "GCN2Conv",
    "GINConv",
    "GINEConv",
    "GMMConv",
    "GatedGCNConv",
    "GatedGraphConv",
    "GraphConv",
    "GroupRevRes",
    "HGTConv",
    "NNConv",
    "PNAConv",
    "RelGraphConv",
    "SAGEConv",
    "SGConv",
    "TAGConv",
    "TWIRLSConv",
    "TWIRLSUnfoldingAndAttention",
]
