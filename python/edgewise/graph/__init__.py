"""DGLGraph, and the functions that make, convert, batch and read out graphs."""

from edgewise.graph import flattening as flattening
from edgewise.graph.batching import batch, merge
from edgewise.graph.constructors import block_to_graph, create_block, graph, heterograph
from edgewise.graph.dglgraph import DGLBlock, DGLGraph, DGLHeteroGraph
from edgewise.graph.generators import rand_bipartite, rand_graph
from edgewise.graph.homogeneous import to_heterogeneous, to_homogeneous
from edgewise.graph.networkx_io import bipartite_from_networkx, from_networkx, to_networkx
from edgewise.graph.readout import (
    broadcast_edges,
    broadcast_nodes,
    max_edges,
    max_nodes,
    mean_edges,
    mean_nodes,
    readout_edges,
    readout_nodes,
    softmax_edges,
    softmax_nodes,
    sum_edges,
    sum_nodes,
)
from edgewise.graph.scipy_io import bipartite_from_scipy, from_scipy
from edgewise.graph.sharing import hetero_from_shared_memory
from edgewise.graph.topk import topk_edges, topk_nodes
from edgewise.graph.unbatching import slice_batch, unbatch

__all__ = [
    "DGLBlock",
    "DGLGraph",
    "DGLHeteroGraph",
    "batch",
    "bipartite_from_networkx",
    "bipartite_from_scipy",
    "block_to_graph",
    "broadcast_edges",
    "broadcast_nodes",
    "create_block",
    "from_networkx",
    "from_scipy",
    "graph",
    "hetero_from_shared_memory",
    "heterograph",
    "max_edges",
    "max_nodes",
    "mean_edges",
    "mean_nodes",
    "merge",
    "rand_bipartite",
    "rand_graph",
    "readout_edges",
    "readout_nodes",
    "slice_batch",
    "softmax_edges",
    "softmax_nodes",
    "sum_edges",
    "sum_nodes",
    "to_heterogeneous",
    "to_homogeneous",
    "to_networkx",
    "topk_edges",
    "topk_nodes",
    "unbatch",
]
