"""The matching by which METIS and Graclus coarsen a graph."""

from torch import Tensor

from edgewise._kernels.traversal import match_neighbors
from edgewise.errors import DGLError
from edgewise.random import next_key
from edgewise.structure.topology import Graph, topology_of


def neighbor_matching(
    graph: Graph, e_weights: Tensor | None = None, relabel_idx: bool = True
) -> Tensor:
    """The cluster of each node, when nodes in random order each pair up with a free neighbour.

    Args:
        graph: A homogeneous graph, which should have edges in both directions.
        e_weights: A node takes its heaviest edge, unless that is negative. By default, any.
        relabel_idx: Whether to number the clusters from 0, rather than by their lower node.
            Default: True.

    Returns:
        The number of each node's cluster, as (nodes,).

    >>> dgl.geometry.neighbor_matching(dgl.graph(([0, 1, 2, 3], [1, 0, 3, 2])))
    tensor([0, 0, 1, 1])
    """
    caller = "neighbor_matching"
    topology = topology_of(graph, caller)
    if len(topology.node_counts) > 1 or len(topology.relations) > 1:
        raise DGLError(f"{caller}: the graph must be homogeneous. Use dgl.to_homogeneous.")
    relation = topology.relation()
    if e_weights is not None and getattr(e_weights, "shape", None) != (relation.num_edges,):
        raise DGLError(f"{caller}: e_weights must be a tensor of shape ({relation.num_edges},).")
    clusters = match_neighbors(relation, e_weights, next_key())
    if not relabel_idx:
        return clusters
    is_lower = clusters == topology.arange(relation.num_src)
    return is_lower.cumsum(0).sub_(1).index_select(0, clusters)
