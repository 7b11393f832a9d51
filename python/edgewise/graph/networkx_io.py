"""Converts graphs to and from networkx."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.devices import Device, tensor_of
from edgewise._kernels.refusals import run_uncompiled
from edgewise.base import ETYPE, NTYPE
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, MissingFeatureError
from edgewise.graph.constructors import bipartite, graph
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.edge_data import networkx_edges
from edgewise.graph.homogeneous import to_homogeneous

if TYPE_CHECKING:
    import networkx

_Names = Sequence[str] | None
# networkx's `add_edge` would not take these for the names of attributes.
_ADD_EDGE = ("self", "u_for_edge", "v_for_edge", "key")


def from_networkx(
    nx_graph: networkx.Graph,
    node_attrs: _Names = None,
    edge_attrs: _Names = None,
    edge_id_attr_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Convert a networkx graph.

    Args:
        nx_graph: The graph. Its nodes are numbered in sorted order, and an undirected edge becomes
            two.
        node_attrs: The attributes of the nodes that become features. By default, none.
        edge_attrs: The attributes of the edges that become features. By default, none.
        edge_id_attr_name: The edge attribute that holds the edges' ids. By default they are
            numbered as networkx lists them.
        idtype: torch.int32 or torch.int64. By default, int64.
        device: Where the graph goes. By default, torch's default device.

    Returns:
        A new graph.

    >>> import networkx
    >>> dgl.from_networkx(networkx.path_graph(3)).edges()
    (tensor([0, 1, 1, 2]), tensor([1, 0, 2, 1]))
    """
    import networkx

    caller = "from_networkx"
    if not nx_graph.is_directed():
        if edge_id_attr_name is not None:
            raise DGLError(f"{caller}: edge ids need a directed graph. Call to_directed() first.")
        # A copy lists neighbours in the order of the edges, which fixes the ids of reverse edges.
        nx_graph = networkx.relabel_nodes(nx_graph, {}).to_directed(as_view=True)
    nodes = _sorted(nx_graph, caller)
    numbers = {node: i for i, node in enumerate(nodes)}
    ends, records = _edges(nx_graph, numbers, edge_attrs, edge_id_attr_name, caller)
    g = graph(ends, num_nodes=len(nodes), idtype=idtype, device=device)
    _set_features(g._node_frames[0], [nx_graph.nodes[node] for node in nodes], node_attrs, caller)
    _set_features(g._edge_frames[0], records, edge_attrs, caller)
    return g


def bipartite_from_networkx(
    nx_graph: networkx.Graph,
    utype: str,
    etype: str,
    vtype: str,
    u_attrs: _Names = None,
    e_attrs: _Names = None,
    v_attrs: _Names = None,
    edge_id_attr_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Like `from_networkx`, for edges from nodes of one type to nodes of another.

    Args:
        nx_graph: A directed graph, whose edges lead from nodes with the attribute `bipartite=0` to
            those with 1.
        utype: The node type of the sources.
        etype: The name of the relation.
        vtype: The node type of the destinations.
        u_attrs: The attributes of the sources that become features. By default, none.
        e_attrs: The same for the edges. By default, none.
        v_attrs: The same for the destinations. By default, none.
        edge_id_attr_name: The edge attribute that holds the edges' ids. By default they are
            numbered as networkx lists them.
        idtype: torch.int32 or torch.int64. By default, int64.
        device: Where the graph goes. By default, torch's default device.

    Returns:
        A new graph.

    >>> import networkx
    >>> plays = networkx.DiGraph([("ann", "go")])
    >>> networkx.set_node_attributes(plays, {"ann": 0, "go": 1}, "bipartite")
    >>> dgl.bipartite_from_networkx(plays, "user", "plays", "game").edges()
    (tensor([0]), tensor([0]))
    """
    caller = "bipartite_from_networkx"
    if not nx_graph.is_directed() or utype == vtype:
        raise DGLError(f"{caller}: the graph must be directed, and utype and vtype must differ.")
    side_of = dict(nx_graph.nodes(data="bipartite"))
    for node, side in side_of.items():
        if side not in (0, 1):
            raise DGLError(f"{caller}: node {node!r} needs the attribute bipartite=0 or 1.")
    for u, v in nx_graph.edges():
        if (side_of[u], side_of[v]) != (0, 1):
            raise DGLError(f"{caller}: edge {(u, v)!r} does not lead from bipartite=0 to 1.")
    sides = [_sorted([n for n in nx_graph if side_of[n] == side], caller) for side in (0, 1)]
    numbers = {node: i for nodes in sides for i, node in enumerate(nodes)}
    ends, records = _edges(nx_graph, numbers, e_attrs, edge_id_attr_name, caller)
    sizes = len(sides[0]), len(sides[1])
    g = bipartite(ends, (utype, etype, vtype), sizes, idtype, device, caller)
    for frame, nodes, names in zip(g._node_frames, sides, (u_attrs, v_attrs), strict=True):
        _set_features(frame, [nx_graph.nodes[node] for node in nodes], names, caller)
    _set_features(g._edge_frames[0], records, e_attrs, caller)
    return g


def to_networkx(
    g: DGLGraph,
    node_attrs: _Names = None,
    edge_attrs: _Names = None,
    ntype_attr: str = "ntype",
    etype_attr: str = "etype",
    eid_attr: str = "id",
) -> networkx.MultiDiGraph:
    """Convert a graph to networkx.

    Args:
        g: The graph. Several types are numbered as by `to_homogeneous`.
        node_attrs: The node features that become attributes. By default, none.
        edge_attrs: The edge features that become attributes. By default, none.
        ntype_attr: The attribute for a node's type, if there are several. Default: "ntype".
        etype_attr: The attribute for an edge's type, if there are several. Default: "etype".
        eid_attr: The attribute for an edge's id. Default: "id".

    Returns:
        A `networkx.MultiDiGraph`.

    >>> list(dgl.to_networkx(dgl.graph(([0], [1]))).edges(data=True))
    [(0, 1, {'id': 0})]
    """
    run_uncompiled()
    import networkx

    flat = g if g.is_homogeneous else to_homogeneous(g)
    nodes = _records(g._node_frames, node_attrs)
    edges = _records(g._edge_frames, edge_attrs)
    edges = [{eid_attr: i, **record} for i, record in enumerate(edges)]
    if not g.is_homogeneous:
        for records, key, names, type_ids in (
            (nodes, ntype_attr, g.ntypes, flat.ndata[NTYPE]),
            (edges, etype_attr, g.canonical_etypes, flat.edata[ETYPE]),
        ):
            for record, type_id in zip(records, type_ids.tolist(), strict=True):
                record[key] = names[type_id]
    src, dst = flat.edges()
    converted = networkx.MultiDiGraph()
    converted.add_nodes_from(enumerate(nodes))
    triples = zip(src.tolist(), dst.tolist(), edges, strict=True)
    if all(type(name) is str and name not in _ADD_EDGE for name in set().union(*edges)):
        for u, v, record in triples:  # add_edges_from would look each edge up again.
            converted.add_edge(u, v, **record)
    else:
        converted.add_edges_from(triples)
    return converted


def _sorted(nodes: Iterable[Any], caller: str) -> list[Any]:
    try:
        return sorted(nodes)
    except TypeError as error:
        raise DGLError(f"{caller}: the nodes cannot be sorted, so relabel them: {error}.") from None


def _edges(
    nx_graph: networkx.Graph,
    numbers: dict[Any, int],
    names: _Names,
    id_name: str | None,
    caller: str,
) -> tuple[tuple[Any, Any], list[dict[str, Any]]]:
    """(sources, destinations), and the attributes of each edge if any are wanted, by edge id."""
    ends = networkx_edges(nx_graph, numbers)
    records = [record for *_, record in nx_graph.edges(data=True)] if names or id_name else []
    if id_name is not None and records:
        ids, order = _column(records, id_name, caller).reshape(-1).cpu().sort()
        if len(ids) != len(records) or bool((ids != torch.arange(len(ids), device="cpu")).any()):
            raise DGLError(f"{caller}: {id_name!r} must hold each of 0 to {len(records) - 1} once.")
        ends, records = ends[order.numpy()], [records[i] for i in order.tolist()]
    return (ends[:, 0], ends[:, 1]), records


def _set_features(frame: Frame, records: list[dict[str, Any]], names: _Names, caller: str) -> None:
    for name in names or ():
        frame[name] = _column(records, name, caller).to(frame.device)


def _column(records: list[dict[str, Any]], name: str, caller: str) -> Tensor:
    if any(name not in record for record in records):
        raise MissingFeatureError(f"{caller}: some nodes or edges lack the attribute {name!r}.")
    values = [record[name] for record in records]
    try:
        if values and isinstance(values[0], Tensor):
            return torch.stack([tensor_of(value) for value in values])
        if values and isinstance(values[0], np.ndarray):
            return torch.from_numpy(np.stack(values))
        return torch.tensor(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DGLError(
            f"{caller}: the attribute {name!r} must hold numbers of one shape: {error}"
        ) from error


def _records(frames: list[Frame], names: _Names) -> list[dict[str, Any]]:
    """A dict for each row of each frame, with those of the named features that its type has."""
    for name in names or ():
        if not any(name in frame for frame in frames):
            raise MissingFeatureError(f"to_networkx: no feature is named {name!r}.")
    records: list[dict[str, Any]] = []
    for frame in frames:
        columns = {name: frame[name].cpu().unbind() for name in names or () if name in frame}
        records += [{k: rows[i] for k, rows in columns.items()} for i in range(frame.num_rows)]
    return records
