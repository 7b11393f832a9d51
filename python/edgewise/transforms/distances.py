"""Shortest paths, counted in edges."""

from typing import Literal, overload

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.traversal import hop_distances
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.structure.ids import Ids
from edgewise.structure.pairs import first_edges
from edgewise.structure.relation import Relation
from edgewise.structure.topology import topology_of
from edgewise.transforms.direction import with_reverses
from edgewise.transforms.rewiring import square_relation
from edgewise.transforms.sparse_matrices import scipy_matrix


@overload
def shortest_dist(
    g: DGLGraph, root: Ids | None = None, return_paths: Literal[False] = False
) -> Tensor: ...
@overload
def shortest_dist(
    g: DGLGraph, root: Ids | None = None, *, return_paths: Literal[True]
) -> tuple[Tensor, Tensor]: ...
@overload
def shortest_dist(
    g: DGLGraph, root: Ids | None = None, return_paths: bool = False
) -> Tensor | tuple[Tensor, Tensor]: ...
def shortest_dist(
    g: DGLGraph, root: Ids | None = None, return_paths: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """The fewest edges from a root to each node, or -1.

    Args:
        g: A homogeneous graph.
        root: One node, or several, which give a row each. By default there is a row for every node.
        return_paths: Whether to return a pair, of the distances and the edge ids of each path along
            one more dimension, padded with -1. Default: False.

    Returns:
        The distances, as (nodes,) or (roots, nodes). With `return_paths`, a pair of those and the
        paths.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.shortest_dist(g, root=1)
    tensor([-1,  0,  1,  1])
    """
    caller = "shortest_dist"
    relation, topology = square_relation(g, caller), topology_of(g)
    roots = g.nodes() if root is None else topology.ids(root, relation.num_src, "root", caller)
    distances = hop_distances(relation, roots)
    row = 0 if root is not None and np.ndim(root) == 0 else slice(None)
    if not return_paths:
        return distances[row]
    return distances[row], _paths(relation, None if root is None else roots, distances)[row]


def double_radius_node_labeling(g: DGLGraph, src: int, dst: int) -> Tensor:
    """The labels of Zhang and Chen, "Link Prediction Based on Graph Neural Networks".

    `src` and `dst` get 1. Another node's label stands for its distance to each of them while the
    other is removed, and is 0 if either is out of reach. Edges count as undirected.

    Args:
        g: A homogeneous graph.
        src: One end of the link.
        dst: Its other end.

    Returns:
        An integer for each node.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.double_radius_node_labeling(ring, 0, 2)
    tensor([1, 2, 1, 2])
    """
    caller = "double_radius_node_labeling"
    relation = square_relation(g, caller)
    ends = torch.cat(
        [topology_of(g).ids(end, relation.num_src, "src and dst", caller) for end in (src, dst)]
    )
    if ends.shape[0] != 2:
        raise DGLError(f"{caller}: src and dst must be one node each.")
    both = hop_distances(with_reverses(relation, caller), ends, ends.flip(0)).numpy(force=True)
    nearer, (half, odd) = both.min(0), divmod(both.sum(0), 2)
    labels = np.where(nearer < 0, 0, 1 + nearer + half * (half + odd - 1))
    labels[ends.tolist()] = 1
    return torch.from_numpy(labels).to(g.device)


def _paths(relation: Relation, roots: Tensor | None, distances: Tensor) -> Tensor:
    """Each path is that to its last node but one, and one more edge. So they grow by length."""
    from scipy.sparse.csgraph import shortest_path

    count, lengths = relation.num_src, distances.numpy(force=True).ravel()
    longest = int(lengths.max(initial=0))
    paths = np.full((len(lengths), longest), -1, np.int64)
    if longest:
        # Among paths of one length, DGL's are those that scipy chooses.
        _, before = shortest_path(
            scipy_matrix(relation, np.float64).tocsr(),
            return_predecessors=True,
            unweighted=True,
            indices=None if roots is None else roots.numpy(force=True),
        )
        cells = lengths.argsort(kind="stable")[np.count_nonzero(lengths <= 0) :]
        u, v = before.ravel()[cells].astype(np.int64), cells % count
        ends = (torch.from_numpy(ids).to(relation.device) for ids in (u, v))
        edges, shorter = first_edges(relation, *ends).numpy(force=True), cells - v + u
        bounds = np.bincount(lengths[cells]).cumsum()
        for step, part in enumerate(map(slice, bounds[:-1], bounds[1:])):
            paths[cells[part], :step] = paths[shorter[part], :step]
            paths[cells[part], step] = edges[part]
    return torch.from_numpy(paths).view(*distances.shape, longest).to(distances.device)
