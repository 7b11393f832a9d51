"""Renumbers the nodes and edges of a graph, usually so that neighbours lie close in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.convert import compress
from edgewise._kernels.sampling.gather import gather_rows
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.matrices import scipy_adjacency
from edgewise.ops.arguments import check_choice
from edgewise.structure.ranges import ranks
from edgewise.structure.schema import HOMOGENEOUS
from edgewise.structure.topology import topology_of
from edgewise.transforms.extraction import Edges, check_distinct, extract
from edgewise.transforms.members import members_of
from edgewise.transforms.metis import metis_partition_assignment
from edgewise.transforms.rewiring import square_relation

_CALLER = "reorder_graph"
_SETTINGS = ("k", "nodes_perm", "edges_perm")


def reorder_graph(
    g: DGLGraph,
    node_permute_algo: str | None = None,
    edge_permute_algo: str = "src",
    store_ids: bool = True,
    permute_config: Mapping[str, Any] | None = None,
) -> DGLGraph:
    """The same graph with other ids.

    The graphs of a batch are reordered one by one. A custom order that mixes them gives one graph.

    Args:
        g: A homogeneous graph.
        node_permute_algo: "rcmk" is reverse Cuthill-McKee, "metis" groups the nodes by part, and
            "custom" follows a list. By default they keep their order.
        edge_permute_algo: Edges are sorted by their new "src" or "dst", or follow a "custom" list.
            Default: "src".
        store_ids: Whether to keep the old ids in `NID` and `EID`. Default: True.
        permute_config: The number of parts "k" for "metis"; the lists of old ids "nodes_perm" and
            "edges_perm" for "custom". By default there are none.

    Returns:
        A new graph. The given one is not changed.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.reorder_graph(g, "custom", permute_config={"nodes_perm": [3, 2, 1, 0]}).edges()
    (tensor([2, 2, 3]), tensor([1, 0, 2]))
    """
    old, config = square_relation(g, _CALLER), permute_config or {}
    check_choice(edge_permute_algo, ("src", "dst", "custom"), "edge_permute_algo", _CALLER)
    if unknown := sorted(config.keys() - _SETTINGS):
        raise DGLError(f"{_CALLER}: permute_config takes {_SETTINGS}, but not {unknown}.")
    src, dst = old.coo()
    if node_permute_algo is None:
        order = topology_of(g).members_of_nodes(0).order()  # only a stored batch needs one
    else:
        order = _node_order(g, node_permute_algo, config)
    nodes = g.nodes() if order is None else order
    if order is not None:
        new_ids = ranks(nodes, old.num_src)
        src, dst = new_ids.index_select(0, src), new_ids.index_select(0, dst)

    edges = Edges(src, dst, old.all_edge_ids())
    if edge_permute_algo == "custom":
        ids = _permutation(g, config, "edges_perm", old.num_edges)
        edges = Edges(src.index_select(0, ids), dst.index_select(0, ids), ids)
    else:
        if edge_permute_algo == "src" or node_permute_algo is not None:
            edges = _sorted(edges, 0, old.num_src)
        if edge_permute_algo == "dst":
            edges = _sorted(edges, 1, old.num_src)
    return extract(g, [nodes], [edges], store_ids)


def rcmk_perm(g: DGLGraph) -> np.ndarray:
    """The node ids of `g` in reverse Cuthill-McKee order, which keeps edges near the diagonal.

    The graphs of a batch are ordered one by one.

    Args:
        g: A homogeneous graph.

    Returns:
        A NumPy array of all node ids.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> len(dgl.rcmk_perm(ring))
    4
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    orders = [np.empty(0, dtype=np.int32)]
    for relation, nodes, _ in members_of(g, "rcmk_perm"):
        if relation.num_src:
            order = reverse_cuthill_mckee(scipy_adjacency(relation, False, "csr"))
            orders.append(nodes.numpy(force=True)[order].astype(order.dtype))
    return np.concatenate(orders)


def metis_perm(g: DGLGraph, k: int) -> np.ndarray:
    """The node ids of `g` in order of the `k` parts that METIS finds in each graph of a batch.

    Args:
        g: A homogeneous graph.
        k: The number of parts.

    Returns:
        A NumPy array of all node ids.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> len(dgl.metis_perm(ring, 2))
    4
    """
    members, orders = members_of(g, "metis_perm"), []
    for relation, nodes, _ in members:
        part = assemble(HOMOGENEOUS, [relation], [Frame(relation.num_src, relation.device)])
        # One small graph must not stop a batch.
        count = min(k, max(relation.num_src, 1)) if len(members) > 1 else k
        orders.append(nodes.cpu()[metis_partition_assignment(part, count).argsort(stable=True)])
    return torch.cat(orders).long().numpy()


def _node_order(g: DGLGraph, algorithm: str, config: Mapping[str, Any]) -> Tensor:
    check_choice(algorithm, ("rcmk", "metis", "custom"), "node_permute_algo", _CALLER)
    if algorithm == "custom":
        return _permutation(g, config, "nodes_perm", g.num_nodes())
    order = rcmk_perm(g) if algorithm == "rcmk" else metis_perm(g, _setting(config, "k"))
    return torch.from_numpy(order).to(g.device, g.idtype)


def _setting(config: Mapping[str, Any], name: str) -> Any:
    if name not in config:
        raise DGLError(f"{_CALLER}: this algorithm needs {name!r} in permute_config.")
    return config[name]


def _permutation(g: DGLGraph, config: Mapping[str, Any], name: str, count: int) -> Tensor:
    ids = topology_of(g).ids(_setting(config, name), count, name, _CALLER)
    if ids.shape[0] != count:
        raise DGLError(f"{_CALLER}: {name} has length {ids.shape[0]}, but must have {count}.")
    check_distinct(ids, count, name, _CALLER)
    return ids


def _sorted(edges: Edges, end: int, count: int) -> Edges:
    """The edges by source (0) or destination (1). Ties keep their order."""
    indptr, others, order = compress("csr", edges[end], edges[1 - end], count, count)
    if order is None:
        return edges
    own = torch.repeat_interleave(indptr.diff(), output_size=order.shape[0])
    ends = (others, own) if end else (own, others)
    return Edges(*ends, gather_rows(edges.ids, order))
