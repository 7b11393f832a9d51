"""A transformed batch is the batch of the transformed graphs."""

from collections import Counter

import pytest
import torch
from torch.testing import assert_close

import dgl
from dgl import transforms as T
from transform_cases import multigraph, pairs, typed


def marked_nodes(g):
    """A choice that does not depend on ids, in an order that mixes the graphs of a batch."""
    values = {ntype: g.nodes[ntype].data["x"][:, 0] for ntype in g.ntypes}
    return {ntype: x.argsort()[: (x < 0.5).sum()] for ntype, x in values.items()}


def marked_edges(g):
    values = {etype: g.edges[etype].data["w"] for etype in g.etypes}
    return {etype: w.argsort()[: (w < 1.1).sum()] for etype, w in values.items()}


def last(g):
    return g.etypes[-1] if g.is_homogeneous else "knows"


def there_and_back(g):
    flat = dgl.to_homogeneous(g, ["x"], ["w"])
    return dgl.to_heterogeneous(flat, g.ntypes, g.etypes, metagraph=g.metagraph())


ANY_GRAPH = {
    "node_subgraph": lambda g: g.subgraph(marked_nodes(g)),
    "node_subgraph with all nodes": lambda g: g.subgraph(marked_nodes(g), relabel_nodes=False),
    "edge_subgraph": lambda g: g.edge_subgraph(marked_edges(g)),
    "in_subgraph": lambda g: g.in_subgraph(marked_nodes(g), relabel_nodes=True),
    "out_subgraph": lambda g: g.out_subgraph(marked_nodes(g)),
    "khop_in_subgraph": lambda g: g.khop_in_subgraph(marked_nodes(g), 1)[0],
    "khop_out_subgraph": lambda g: g.khop_out_subgraph(marked_nodes(g), 1)[0],
    "node_type_subgraph": lambda g: g.node_type_subgraph(g.ntypes[-1:]),
    "edge_type_subgraph": lambda g: g.edge_type_subgraph(g.etypes[:1]),
    "one relation": lambda g: g[last(g)],
    "several relations": lambda g: g[g.ntypes[-1], :, :],
    "to_homogeneous": lambda g: dgl.to_homogeneous(g, ["x"], ["w"]),
    "to_heterogeneous": there_and_back,
    "compact_graphs": dgl.compact_graphs,
    "remove_nodes": lambda g: dgl.remove_nodes(g, marked_nodes(g)[g.ntypes[0]], g.ntypes[0]),
    "remove_edges": lambda g: dgl.remove_edges(g, marked_edges(g)[last(g)], last(g)),
    "reverse": lambda g: g.reverse(copy_edata=True),
    "add_reverse_edges": lambda g: dgl.add_reverse_edges(g, None, True, True, True),
    "to_simple": T.ToSimple(aggregator="sum"),
    "metapath_reachable_graph": lambda g: dgl.metapath_reachable_graph(g, [last(g)] * 2),
    "adj_product_graph": lambda g: dgl.adj_product_graph(g[last(g)], g[last(g)], "w"),
    "adj_sum_graph": lambda g: dgl.adj_sum_graph([g[g.etypes[0]]] * 2, "w"),
    "to_double": dgl.to_double,
    "AddSelfLoop": T.AddSelfLoop(new_etypes=True),
    "RemoveSelfLoop": T.RemoveSelfLoop(),
    "AddReverse": T.AddReverse(copy_edata=True),
    "AddMetaPaths": lambda g: T.AddMetaPaths({"twice": [last(g)] * 2})(g),
    "GCNNorm": T.GCNNorm(),
}
HOMOGENEOUS = {
    "to_bidirected": lambda g: dgl.to_bidirected(g, copy_ndata=True),
    "reorder_graph": lambda g: g.reorder_graph("rcmk", "dst"),
    "line_graph": T.LineGraph(),
    "khop_graph": T.KHopGraph(2),
    "GDC": lambda g: T.GDC([0.5, 0.5], eps=0.3)(g.to_simple(copy_edata=True, aggregator="sum")),
    "ToLevi": T.ToLevi(),
}


def outline(g):
    """What does not depend on the numbering: the degrees at the ends of each edge."""
    found = {ntype: g.num_nodes(ntype) for ntype in g.ntypes}
    for etype in g.canonical_etypes:
        leaving, entering = g.out_degrees(etype=etype).tolist(), g.in_degrees(etype=etype).tolist()
        found[etype] = Counter((leaving[u], entering[v]) for u, v in pairs(g, etype))
    return found


def readouts(g):
    sums = [
        dgl.sum_nodes(g, name, ntype=t)
        for t in g.ntypes
        for name in "xw"
        if name in g.nodes[t].data
    ]
    return sums + [
        dgl.sum_edges(g, "w", etype=t) for t in g.canonical_etypes if "w" in g.edges[t].data
    ]


@pytest.mark.parametrize(
    ("name", "is_typed"),
    [(name, False) for name in ANY_GRAPH | HOMOGENEOUS] + [(name, True) for name in ANY_GRAPH],
)
def test_transforms_commute_with_batching(name, is_typed):
    transform = (ANY_GRAPH | HOMOGENEOUS)[name]
    if is_typed:
        parts = [typed(*size) for size in ((5, 4), (1, 1), (3, 6))]
    else:
        parts = [multigraph(*size, torch.int32) for size in ((6, 14), (2, 0), (0, 0), (5, 9))]
    # Loops leave the edges of a batch out of graph order.
    looped = T.AddSelfLoop(allow_duplicate=True)
    for prepare in (dgl.DGLGraph.clone, looped):
        got, want = transform(prepare(dgl.batch(parts))), [transform(prepare(g)) for g in parts]
        assert list(map(outline, dgl.unbatch(got))) == list(map(outline, want))
        assert_close(readouts(got), list(map(torch.cat, zip(*map(readouts, want), strict=True))))


@pytest.mark.parametrize("transform", [T.DropNode(0.3), T.DropEdge(0.3)], ids=repr)
def test_random_removals_keep_each_row_with_its_graph(transform):
    parts = [multigraph() for _ in range(3)]
    for i, g in enumerate(parts):
        g.ndata["graph"], g.edata["graph"] = torch.full((7,), i), torch.full((20,), i)
    found = dgl.unbatch(transform(dgl.batch(parts)))
    assert [{*g.ndata["graph"].tolist(), *g.edata["graph"].tolist()} for g in found] == [
        {0},
        {1},
        {2},
    ]


def test_an_edge_between_two_graphs_ends_the_batch():
    g = dgl.batch([multigraph(), multigraph()])
    assert T.AddEdge(1.0)(g).batch_size == T.PPR(avg_degree=15)(g).batch_size == 1


def test_relations_without_edges_may_differ_in_features():
    first, second = typed(), typed()
    second.add_edges([0], [1], {"rank": torch.ones(1, 2)}, "needs")
    first.edges["needs"].data["other"] = torch.ones(0, 5)
    assert sorted(dgl.batch([first, second, first]).edges["needs"].data) == ["rank", "w"]


def test_a_readout_in_inference_mode_does_not_spoil_training():
    g = multigraph(13)
    with torch.inference_mode():
        dgl.max_nodes(g, "x")
    x = g.ndata["x"].requires_grad_()
    dgl.mean_nodes(g, "x").sum().backward()
    assert_close(x.grad, torch.full((13, 3), 1 / 13))
