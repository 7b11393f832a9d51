"""Karypis and Kumar's METIS, which divides a graph into even parts with few edges between them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.devices import on_host
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.ops.arguments import check_choice
from edgewise.structure.ids import IdArray, as_count, as_ids
from edgewise.structure.topology import topology_of
from edgewise.transforms.sparse_matrices import numpy_edges

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_CALLER = "metis_partition_assignment"
_SLACK = 1.03  # how far METIS's k-way mode lets a part exceed its share


@on_host()
def metis_partition_assignment(
    g: DGLGraph,
    k: int,
    balance_ntypes: IdArray | None = None,
    balance_edges: bool = False,
    mode: str = "k-way",
    objtype: str = "cut",
) -> Tensor:
    """The part, from 0 to `k` - 1, of each node. Needs pymetis.

    Args:
        g: A homogeneous graph, whose edges count as undirected.
        k: The number of parts.
        balance_ntypes: A type for each node. Nodes are moved and swapped until each type is spread
            evenly. By default there are no types.
        balance_edges: Whether parts get even numbers of incoming edges, rather than of nodes.
            Default: False.
        mode: "k-way" or "recursive". Default: "k-way".
        objtype: What to minimise: the edges "cut", or the traffic, "vol". Default: "cut".

    Returns:
        A vector with a number for each node.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.metis_partition_assignment(ring, 2).bincount()
    tensor([2, 2])
    """
    check_choice(mode, ("k-way", "recursive"), "mode", _CALLER)
    check_choice(objtype, ("cut", "vol"), "objtype", _CALLER)
    if (mode, objtype) == ("recursive", "vol"):
        raise DGLError(f"{_CALLER}: METIS has objtype='vol' only in mode='k-way'.")
    if not g.is_homogeneous:
        raise DGLError(f"{_CALLER}: the graph has several types. Use dgl.to_homogeneous first.")
    count, k = g.num_nodes(), as_count(k, "k", _CALLER)
    if not 1 <= k <= max(count, 1):
        raise DGLError(f"{_CALLER}: k must be from 1 to the number of nodes, {count}, but is {k}.")
    if balance_ntypes is not None:
        types = torch.as_tensor(balance_ntypes)
        types = types.long() if types.dtype == torch.bool else types
        types = as_ids(types, torch.int64, torch.device("cpu"), "balance_ntypes", _CALLER)
        if len(types) != count:
            raise DGLError(f"{_CALLER}: balance_ntypes has length {len(types)} for {count} nodes.")
    if k == 1:
        return torch.zeros(count, dtype=torch.int64)

    try:
        import pymetis
    except ModuleNotFoundError as error:
        raise DGLError(f"{_CALLER} needs pymetis: pip install pymetis.") from error

    src, dst = numpy_edges(topology_of(g).relation())
    links = _undirected(src, dst, count)
    idtype = pymetis.zero_copy_dtype()
    weights = np.bincount(dst, minlength=count).clip(min=1) if balance_edges else None
    _, found = pymetis.part_graph(
        k,
        pymetis.CSRAdjacency(links.indptr.astype(idtype), links.indices.astype(idtype)),
        vweights=None if weights is None else weights.astype(idtype),
        recursive=mode == "recursive",
        options=pymetis.Options(objtype=int(getattr(pymetis.ObjType, objtype.upper()))),
    )
    parts = np.array(found, dtype=np.int64)
    if balance_ntypes is not None:  # pymetis balances one weight only
        for ntype in types.unique():
            _spread(parts, np.flatnonzero((types == ntype).numpy()), links, k)
        if weights is not None:
            _swap_loads(parts, types.unique(return_inverse=True)[1].numpy(), weights, k)
    return torch.from_numpy(parts)


def _undirected(src: np.ndarray, dst: np.ndarray, count: int) -> csr_matrix:
    """METIS needs a symmetric matrix without repeated entries or a diagonal."""
    from scipy.sparse import csr_matrix

    kept = src != dst
    links = csr_matrix((np.ones(kept.sum(), dtype=bool), (src[kept], dst[kept])), (count, count))
    return links + links.T


def _spread(parts: np.ndarray, nodes: np.ndarray, links: csr_matrix, k: int) -> None:
    """Move those of `nodes` that a part has too many of, towards their neighbours if possible."""
    from scipy.sparse import csr_matrix

    limit = max(-(-len(nodes) // k), int(_SLACK * len(nodes) / k))
    membership = csr_matrix((np.ones(len(parts)), (np.arange(len(parts)), parts)), (len(parts), k))
    ties = links[nodes] @ membership  # neighbours by part
    own = parts[nodes]
    at_home = np.asarray(ties[np.arange(len(nodes)), own]).ravel()
    away = np.asarray(ties.sum(1)).ravel() - at_home
    leaving = np.flatnonzero(_rank_within(own, away - at_home) >= limit)
    if len(leaving) == 0:
        return
    room = (limit - np.bincount(own, minlength=k)).clip(min=0)
    offers = ties[leaving].multiply(room > 0).tocsr()
    wanted = np.asarray(offers.argmax(1)).ravel()
    admitted = _rank_within(wanted, -offers.max(1).toarray().ravel()) < room[wanted]
    room -= np.bincount(wanted[admitted], minlength=k)
    wanted[~admitted] = np.repeat(np.arange(k), room)[: (~admitted).sum()]
    parts[nodes[leaving]] = wanted


def _swap_loads(parts: np.ndarray, types: np.ndarray, weights: np.ndarray, k: int) -> None:
    """Even out the parts' weights by swapping heavy nodes for light ones of the same type."""
    for _ in range(4 * k):
        loads = np.bincount(parts, weights, k)
        full, empty = loads.argmax(), loads.argmin()
        if loads[full] <= _SLACK * loads.mean():
            return
        excess = min(loads[full] - loads.mean(), loads.mean() - loads[empty])
        heavy = np.flatnonzero((parts == full) & (weights <= excess))
        light = np.flatnonzero(parts == empty)
        keys = [
            _rank_within(types[nodes], sign * weights[nodes]) + len(parts) * types[nodes]
            for nodes, sign in ((heavy, -1), (light, 1))
        ]
        _, first, second = np.intersect1d(*keys, return_indices=True)
        gains = weights[heavy[first]] - weights[light[second]]
        best = np.argsort(-gains)[: (gains > 0).sum()]
        chosen = best[gains[best].cumsum() <= excess]
        parts[heavy[first[chosen]]], parts[light[second[chosen]]] = empty, full


def _rank_within(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The place of each item among those of its group, by ascending key."""
    order = np.lexsort((keys, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
