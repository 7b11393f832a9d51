"""Functions and callable objects that make new graphs, or new features, from a graph."""

from edgewise.transforms.compaction import compact_graphs, to_block
from edgewise.transforms.direction import add_reverse_edges, reverse, to_bidirected
from edgewise.transforms.editing import add_edges, add_nodes, remove_edges, remove_nodes
from edgewise.transforms.hops import khop_adj, khop_graph, line_graph, metapath_reachable_graph
from edgewise.transforms.metis import metis_partition_assignment
from edgewise.transforms.nearest import (
    knn,
    knn_graph,
    pairwise_squared_distance,
    segmented_knn_graph,
)
from edgewise.transforms.radius import radius_graph
from edgewise.transforms.reordering import metis_perm, rcmk_perm, reorder_graph
from edgewise.transforms.self_loops import add_self_loop, remove_self_loop
from edgewise.transforms.simple import to_simple, to_simple_graph
from edgewise.transforms.subgraphs import (
    edge_subgraph,
    edge_type_subgraph,
    in_subgraph,
    khop_in_subgraph,
    khop_out_subgraph,
    node_subgraph,
    node_type_subgraph,
    out_subgraph,
)
from edgewise.transforms.tags import sort_csc_by_tag, sort_csr_by_tag

__all__ = [
    "add_edges",
    "add_nodes",
    "add_reverse_edges",
    "add_self_loop",
    "compact_graphs",
    "edge_subgraph",
    "edge_type_subgraph",
    "in_subgraph",
    "khop_adj",
    "khop_graph",
    "khop_in_subgraph",
    "khop_out_subgraph",
    "knn",
    "knn_graph",
    "line_graph",
    "metapath_reachable_graph",
    "metis_partition_assignment",
    "metis_perm",
    "node_subgraph",
    "node_type_subgraph",
    "out_subgraph",
    "pairwise_squared_distance",
    "radius_graph",
    "rcmk_perm",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reorder_graph",
    "reverse",
    "segmented_knn_graph",
    "sort_csc_by_tag",
    "sort_csr_by_tag",
    "to_bidirected",
    "to_block",
    "to_simple",
    "to_simple_graph",
]
