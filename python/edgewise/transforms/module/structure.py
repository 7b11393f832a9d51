"""Transform objects that give a graph other edges. They leave their input as it is."""

from collections.abc import Mapping, Sequence

from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph, assemble
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.structure.relation import Relation
from edgewise.structure.schema import CanonicalEtype, Etype, Schema
from edgewise.structure.topology import topology_of
from edgewise.transforms.direction import with_reverses
from edgewise.transforms.extraction import refuse_block
from edgewise.transforms.hops import khop_graph, line_graph, reachable
from edgewise.transforms.module.base import BaseTransform
from edgewise.transforms.rewiring import as_batch, retyped, square_relation
from edgewise.transforms.self_loops import add_self_loop, remove_self_loop
from edgewise.transforms.simple import to_simple

_LEVI = Schema(["edge", "node"], [("edge", "e2n", "node"), ("node", "n2e", "edge")])


class AddSelfLoop(BaseTransform):
    """`add_self_loop` on every relation within one node type.

    Args:
        allow_duplicate: Whether to keep existing loops, which are otherwise removed first. Default:
            False.
        new_etypes: Whether each node type without a relation "self" gets one, of loops alone.
            Default: False.
        edge_feat_names: The edge features that take `fill_data`. By default, all.
        fill_data: A number or a reducer, as for `add_self_loop`. Default: 1.0.

    >>> dgl.AddSelfLoop()(dgl.graph(([0, 0], [0, 1]))).edges()
    (tensor([0, 0, 1]), tensor([1, 0, 1]))
    """

    def __init__(
        self,
        allow_duplicate: bool = False,
        new_etypes: bool = False,
        edge_feat_names: Sequence[str] | None = None,
        fill_data: float | str | None = 1.0,
    ) -> None:
        self.allow_duplicate = allow_duplicate
        self.new_etypes = new_etypes
        self.edge_feat_names = edge_feat_names
        self.fill_data = fill_data

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The graph with loops."""
        g = g.clone()
        for etype in _within_types(g):
            g = g if self.allow_duplicate else remove_self_loop(g, etype)
            g = add_self_loop(g, self.edge_feat_names, self.fill_data, etype)
        if not self.new_etypes:
            return g
        relations = _relations(g, "AddSelfLoop")
        for ntype in g.ntypes:
            ids = g.nodes(ntype)
            loops = Relation.from_edges(ids, ids, ids.shape[0], ids.shape[0])
            relations.setdefault((ntype, "self", ntype), (loops, None))
        return retyped(g, relations)


class RemoveSelfLoop(BaseTransform):
    """`remove_self_loop` on every relation within one node type.

    >>> dgl.RemoveSelfLoop()(dgl.graph(([0, 0], [0, 1]))).edges()
    (tensor([0]), tensor([1]))
    """

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The graph without loops."""
        g = g.clone()
        for etype in _within_types(g):
            g = remove_self_loop(g, etype)
        return g


class AddReverse(BaseTransform):
    """Adds the reverse of every edge.

    Those of a relation "r" between two node types form the relation "rev_r", unless that exists.

    Args:
        copy_edata: Whether the reverses get the features of their originals. Otherwise they have
            none, or zeros where they are appended. Default: False.
        sym_new_etype: Whether those within one node type form a new relation too. Otherwise they
            are appended to their own. Default: False.

    >>> dgl.AddReverse()(dgl.heterograph({("user", "plays", "game"): ([0], [0])})).etypes
    ['rev_plays', 'plays']
    """

    def __init__(self, copy_edata: bool = False, sym_new_etype: bool = False) -> None:
        self.copy_edata = copy_edata
        self.sym_new_etype = sym_new_etype

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The graph with edges in both directions."""
        relations = _relations(g, "AddReverse")
        for (u, name, v), old, frame in zip(
            g.canonical_etypes, topology_of(g).relations, edge_frames_of(g), strict=True
        ):
            if u != v or self.sym_new_etype:
                turned = old.reversed(), frame if self.copy_edata else None
                relations.setdefault((v, f"rev_{name}", u), turned)
            else:
                doubled = frame.extended(old.num_edges, frame if self.copy_edata else {})
                relations[u, name, v] = with_reverses(old, "AddReverse"), doubled
        return retyped(g, relations)


class ToSimple(BaseTransform):
    """`to_simple`, with the edge features copied.

    Args:
        return_counts: The edge feature that says how many edges each stands for, if any. Default:
            "count".
        aggregator: How the features of parallel edges combine: "sum", "mean" or "arbitrary".
            Default: "arbitrary".

    >>> dgl.ToSimple()(dgl.graph(([0, 0], [1, 1]))).edata["count"]
    tensor([2])
    """

    def __init__(self, return_counts: str | None = "count", aggregator: str = "arbitrary") -> None:
        self.return_counts = return_counts
        self.aggregator = aggregator

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The graph without parallel edges."""
        return to_simple(g, self.return_counts, copy_edata=True, aggregator=self.aggregator)


class LineGraph(BaseTransform):
    """`line_graph`, with the edge features as node features.

    Args:
        backtracking: Whether an edge is joined to those that lead straight back. Default: True.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.LineGraph()(g).edges()
    (tensor([0, 0]), tensor([1, 2]))
    """

    def __init__(self, backtracking: bool = True) -> None:
        self.backtracking = backtracking

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The line graph."""
        return line_graph(g, self.backtracking, shared=True)


class KHopGraph(BaseTransform):
    """`khop_graph`, of the walks of `k` edges.

    Args:
        k: The number of edges in a walk.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.KHopGraph(2)(g).num_edges()
    2
    """

    def __init__(self, k: int) -> None:
        self.k = k

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The graph of the walks of `k` edges."""
        return khop_graph(g, self.k)


class AddMetaPaths(BaseTransform):
    """Adds a relation for each named metapath, with the edges of `metapath_reachable_graph`.

    Args:
        metapaths: The edge types along each metapath, by the name of its new relation.
        keep_orig_edges: Whether to keep the old relations. Default: True.

    >>> g = dgl.heterograph({("a", "r", "b"): ([0], [0]), ("b", "s", "c"): ([0], [1])})
    >>> dgl.AddMetaPaths({"rs": ["r", "s"]})(g).edges(etype="rs")
    (tensor([0]), tensor([1]))
    """

    def __init__(
        self, metapaths: Mapping[str, Sequence[Etype]], keep_orig_edges: bool = True
    ) -> None:
        self.metapaths = metapaths
        self.keep_orig_edges = keep_orig_edges

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The graph with the new relations, and with `keep_orig_edges` the old ones."""
        relations = _relations(g, "AddMetaPaths") if self.keep_orig_edges else {}
        for name, metapath in self.metapaths.items():
            u, relation, v = reachable(g, metapath, "AddMetaPaths")
            relations[u, name, v] = relation, None
        if not relations:
            raise DGLError("AddMetaPaths: give a metapath, or keep the original edges.")
        return retyped(g, relations)


class ToLevi(BaseTransform):
    """Makes each edge a node of the type "edge", between two nodes of the type "node".

    The relation "n2e" leads into it from its source, and "e2n" on to its destination.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.ToLevi()(g).num_nodes("edge")
    3
    """

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The Levi graph, with the features of both the nodes and the edges."""
        old = square_relation(g, "ToLevi")
        (src, dst), ids = old.coo(), old.all_edge_ids()
        relations = [
            Relation.from_edges(ids, dst, old.num_edges, old.num_dst),
            Relation.from_edges(src, ids, old.num_src, old.num_edges),
        ]
        levi = assemble(
            _LEVI, relations, [edge_frames_of(g)[0].clone(), node_frames_of(g)[0].clone()]
        )
        nodes, edges = topology_of(g).node_members, topology_of(g).edge_members
        return as_batch(levi, {0: edges[0], 1: nodes[0]}) if nodes and edges else levi


def _within_types(g: DGLGraph) -> list[CanonicalEtype]:
    return [etype for etype in topology_of(g).schema.canonical_etypes if etype[0] == etype[2]]


def _relations(g: DGLGraph, caller: str) -> dict[CanonicalEtype, tuple[Relation, Frame | None]]:
    refuse_block(g, caller)
    parts = zip(topology_of(g).relations, edge_frames_of(g), strict=True)
    return dict(zip(topology_of(g).schema.canonical_etypes, parts, strict=True))
