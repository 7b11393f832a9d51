"""Changes the direction of edges."""

import torch

from edgewise._kernels.coalesce import coalesce
from edgewise._kernels.torch_private import is_tracing
from edgewise.base import EID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.features.lazy import rows_of
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, set_parts
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Schema
from edgewise.structure.topology import Topology, topology_of
from edgewise.transforms.extraction import drop_features, refuse_block
from edgewise.transforms.rewiring import edges_like, rewired


def reverse(
    g: DGLGraph,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    *,
    share_ndata: bool | None = None,
    share_edata: bool | None = None,
) -> DGLGraph:
    """Turn every edge round, keeping its id.

    Args:
        g: The graph.
        copy_ndata: Whether to keep the node features. Default: True.
        copy_edata: Whether to keep the edge features. Default: False.
        share_ndata: An older name for `copy_ndata`. By default that one counts.
        share_edata: An older name for `copy_edata`. By default that one counts.

    Returns:
        A new graph. The given one is not changed.

    >>> dgl.reverse(dgl.graph(([0], [1]))).edges()
    (tensor([1]), tensor([0]))
    """
    if g.is_block:
        raise DGLError("reverse: a block cannot be reversed. Convert it with block_to_graph.")
    turned = g.local_var()
    old = topology_of(g)
    schema = old.schema
    if not g.is_homogeneous:
        schema = Schema(g.ntypes, [(v, name, u) for u, name, v in g.canonical_etypes])
    relations = [relation.reversed() for relation in old.relations]
    set_parts(
        turned, Topology(schema, old.node_counts, relations, old.node_members, old.edge_members)
    )
    keeps_ndata = copy_ndata if share_ndata is None else share_ndata
    return drop_features(turned, keeps_ndata, copy_edata if share_edata is None else share_edata)


def add_reverse_edges(
    g: DGLGraph,
    readonly: bool | None = None,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    ignore_bipartite: bool = False,
    exclude_self: bool = True,
) -> DGLGraph:
    """A copy with the reverse of every edge.

    The reverses follow the other edges; in a batch, those of their own graph.

    Args:
        g: The graph.
        readonly: An old hint. Every graph can be changed. By default there is no hint.
        copy_ndata: Whether to keep the node features. Default: True.
        copy_edata: Whether each edge gets the features of its original, whose id is then in `EID`.
            Default: False.
        ignore_bipartite: Whether to leave relations between two node types as they are. They are
            otherwise refused. Default: False.
        exclude_self: Whether a loop counts as its own reverse. Default: True.

    Returns:
        A new graph. The given one is not changed.

    >>> dgl.add_reverse_edges(dgl.graph(([0], [1]))).edges()
    (tensor([0, 1]), tensor([1, 0]))
    """
    caller, topology = "add_reverse_edges", topology_of(g)
    _check_reversible(g, ignore_bipartite, caller)
    relations: list[Relation] = []
    frames: list[Frame] = []
    for old, features, (u, v) in zip(
        topology.relations, edge_frames_of(g), topology.schema.ends, strict=True
    ):
        src, dst = old.coo()
        turned = None
        if u != v:
            turned = src[:0].long()
        elif exclude_self and (is_tracing() or bool((src == dst).any())):
            turned = (src != dst).nonzero().squeeze(1)
        ends = (src, dst) if turned is None else old.endpoints(turned)
        relations.append(with_reverses(old, caller, ends))
        if copy_edata:
            ids = torch.arange(old.num_edges, device=old.device)
            frames.append(
                rows_of(features, torch.cat([ids, ids if turned is None else turned]), EID)
            )
    return rewired(g, relations, frames or None, copy_ndata)


def to_bidirected(g: DGLGraph, copy_ndata: bool = False, readonly: bool | None = None) -> DGLGraph:
    """One edge each way between any nodes that an edge joins, in ascending order of their ends.

    Args:
        g: The graph. Its edge features are dropped.
        copy_ndata: Whether to keep the node features. Default: False.
        readonly: An old hint. Every graph can be changed. By default there is no hint.

    Returns:
        A new graph. The given one is not changed.

    >>> dgl.to_bidirected(dgl.graph(([0], [1]))).edges()
    (tensor([0, 1]), tensor([1, 0]))
    """
    caller = "to_bidirected"
    _check_reversible(g, False, caller)
    relations = [
        edges_like(old, *coalesce(with_reverses(old, caller))[:2], caller)
        for old in topology_of(g).relations
    ]
    return rewired(g, relations, None, copy_ndata)


def with_reverses(
    old: Relation, caller: str, of: tuple[torch.Tensor, torch.Tensor] | None = None
) -> Relation:
    """These edges, followed by the reverses `of` some (sources, destinations), or of all."""
    src, dst = old.coo()
    back_dst, back_src = of or (src, dst)
    return edges_like(old, torch.cat([src, back_src]), torch.cat([dst, back_dst]), caller)


def _check_reversible(g: DGLGraph, ignore_bipartite: bool, caller: str) -> None:
    refuse_block(g, caller)
    for etype in topology_of(g).schema.canonical_etypes:
        if etype[0] != etype[2] and not ignore_bipartite:
            raise DGLError(
                f"{caller}: the relation {etype} is bipartite, so it cannot hold its own reverse "
                "edges. dgl.AddReverse() gives them a relation of their own."
            )
