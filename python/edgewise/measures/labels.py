"""What every measure starts from: the classes at the two ends of each edge."""

import torch
from torch import Tensor

from edgewise._kernels.devices import tensor_of
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph
from edgewise.structure.ids import IdArray
from edgewise.structure.topology import topology_of


def classes_of(graph: DGLGraph, y: IdArray, caller: str) -> Tensor:
    """The labels as a checked int64 vector. The graph must have one type of node and of edge."""
    if not graph.is_homogeneous:
        raise DGLError(f"{caller}: the graph must be homogeneous. Use dgl.to_homogeneous.")
    labels = tensor_of(y)
    column = labels.dim() == 2 and labels.shape[1] == 1
    labels = labels.flatten() if column else labels
    labels = labels.long() if labels.dtype == torch.bool else labels
    labels = topology_of(graph).ids(labels, None, "y", caller).long()
    if len(labels) != graph.num_nodes():
        raise DGLError(f"{caller}: y has {len(labels)} labels for {graph.num_nodes()} nodes.")
    return labels


def undirected_edges(graph: DGLGraph) -> tuple[Tensor, Tensor]:
    """Each pair of neighbours once in each direction."""
    src, dst = (ends.long() for ends in graph.edges())
    count = max(graph.num_nodes(), 1)
    pairs = torch.cat([src * count + dst, dst * count + src]).unique()
    return pairs // count, pairs % count


def shares(keys: Tensor, weights: Tensor | None = None) -> Tensor:
    """The share of the total weight that each distinct key has."""
    totals = keys.unique(return_inverse=True)[1].bincount(weights).double()
    return totals / totals.sum()
