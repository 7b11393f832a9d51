"""Functions that return a changed copy of a graph."""

from edgewise.transforms.direction import reverse
from edgewise.transforms.editing import add_edges, add_nodes, remove_edges, remove_nodes
from edgewise.transforms.metis import metis_partition_assignment
from edgewise.transforms.self_loops import add_self_loop, remove_self_loop

__all__ = [
    "add_edges",
    "add_nodes",
    "add_self_loop",
    "metis_partition_assignment",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reverse",
]
