"""Functions that return a changed copy of a graph."""

from edgewise.transforms.compaction import compact_graphs, to_block
from edgewise.transforms.direction import reverse
from edgewise.transforms.editing import add_edges, add_nodes, remove_edges, remove_nodes
from edgewise.transforms.metis import metis_partition_assignment
from edgewise.transforms.self_loops import add_self_loop, remove_self_loop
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
    "add_self_loop",
    "compact_graphs",
    "edge_subgraph",
    "edge_type_subgraph",
    "in_subgraph",
    "khop_in_subgraph",
    "khop_out_subgraph",
    "metis_partition_assignment",
    "node_subgraph",
    "node_type_subgraph",
    "out_subgraph",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reverse",
    "sort_csc_by_tag",
    "sort_csr_by_tag",
    "to_block",
]
