"""Makes functions of the layers above the graph class available as its methods."""

from edgewise import sampling, transforms
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.networkx_io import to_networkx

for _function in (
    sampling.global_uniform_negative_sampling,
    sampling.sample_labors,
    sampling.sample_neighbors,
    sampling.sample_neighbors_biased,
    sampling.select_topk,
    to_networkx,
    transforms.add_self_loop,
    transforms.edge_subgraph,
    transforms.edge_type_subgraph,
    transforms.in_subgraph,
    transforms.khop_in_subgraph,
    transforms.khop_out_subgraph,
    transforms.line_graph,
    transforms.node_type_subgraph,
    transforms.out_subgraph,
    transforms.remove_self_loop,
    transforms.reorder_graph,
    transforms.reverse,
    transforms.to_simple,
):
    setattr(DGLGraph, _function.__name__, _function)
DGLGraph.subgraph = transforms.node_subgraph
