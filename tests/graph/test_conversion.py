import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse

import dgl


def edges(g, etype=None):
    return [ids.tolist() for ids in g.edges(etype=etype)]


def test_to_homogeneous_numbers_type_by_type(shop):
    g, num_nodes, num_edges = dgl.to_homogeneous(shop, ["x"], return_count=True)
    assert (num_nodes, num_edges) == ([1, 2, 3], [1, 3, 2])
    assert edges(g) == [[0, 3, 4, 4, 3, 4], [2, 1, 1, 2, 4, 5]]
    assert g.ndata[dgl.NTYPE].tolist() == [0, 1, 1, 2, 2, 2]
    assert g.ndata[dgl.NID].tolist() == [0, 0, 1, 0, 1, 2]


def test_to_heterogeneous_undoes_it(shop, assert_same_graph):
    shop.remove_edges([0], "makes")
    flat = dgl.to_homogeneous(shop, ["x"])
    assert dgl.to_heterogeneous(flat, shop.ntypes, shop.etypes).etypes == ["buys", "follows"]
    g = dgl.to_heterogeneous(flat, shop.ntypes, shop.etypes, metagraph=shop.metagraph())
    assert g.ndata.pop(dgl.NID)["user"].tolist() == [3, 4, 5]
    del g.edata[dgl.EID]
    assert_same_graph(g, shop)


def test_to_heterogeneous_with_interleaved_types(diamond):
    diamond.ndata[dgl.NTYPE] = torch.tensor([1, 0, 1, 0])
    diamond.edata[dgl.ETYPE] = torch.zeros(5, dtype=torch.int64)
    g = dgl.to_heterogeneous(diamond, ["odd", "even"], ["r"])
    assert edges(g, ("even", "r", "odd")) == [[0, 1], [0, 1]]
    assert g.edges["even", "r", "odd"].data["w"].tolist() == [10, 40]
    with pytest.raises(dgl.DGLError, match="out of range"):
        dgl.to_heterogeneous(diamond, ["only"], ["r"])


@pytest.mark.parametrize("kind", [sparse.coo_matrix, sparse.csr_array, sparse.csc_matrix])
def test_scipy_entries_become_weighted_edges(kind, idtype):
    dense = np.array([[0, 2.0, 0], [3.0, 4.0, 0], [0, 0, 0]])
    square = dgl.from_scipy(kind(dense), "w", idtype)
    wide = dgl.bipartite_from_scipy(kind(dense[:2]), "a", "r", "b", "w")
    for g, shape in ((square, (3, 3)), (wide, (2, 3))):
        assert (g.num_src_nodes(), g.num_dst_nodes(), g.num_edges()) == (*shape, 3)
        assert g.edata["w"].tolist() == dense[tuple(edges(g))].tolist()
    with pytest.raises(dgl.DGLError, match="square"):
        dgl.from_scipy(kind(dense[:2]))


def test_networkx_round_trip(random_graph, assert_same_graph):
    g = random_graph(5, 12)
    converted = g.to_networkx(["x"], ["w"])
    assert_same_graph(dgl.from_networkx(converted, ["x"], ["w"], "id", g.idtype), g)


@pytest.mark.parametrize("name", ["w", "key", "self", "u_for_edge"])
def test_an_edge_attribute_may_have_any_name(name):
    g = dgl.graph(([0, 0], [1, 1]))
    g.edata[name] = torch.tensor([5, 7])
    edges = g.to_networkx(edge_attrs=[name]).edges(keys=True, data=True)
    assert list(edges) == [(0, 1, 0, {"id": 0, name: 5}), (0, 1, 1, {"id": 1, name: 7})]


def test_networkx_nodes_are_sorted_and_undirected_edges_doubled():
    source = nx.Graph([("c", "a", {"w": 1.5}), ("a", "b", {"w": 2.5})])
    nx.set_node_attributes(source, {"a": [1, 2], "b": [3, 4], "c": [5, 6]}, "x")
    g = dgl.from_networkx(source, ["x"], ["w"])
    assert edges(g) == [[2, 0, 0, 1], [0, 2, 1, 0]]
    assert (g.edata["w"].tolist(), g.ndata["x"][:, 0].tolist()) == ([1.5, 1.5, 2.5, 2.5], [1, 3, 5])


def test_undirected_neighbours_come_in_the_order_of_the_edge_list():
    source = nx.empty_graph(3)
    source.add_edges_from([(2, 1), (2, 0)])
    assert edges(dgl.from_networkx(source)) == [[0, 1, 2, 2], [2, 2, 0, 1]]


def test_bipartite_networkx_graphs():
    source = nx.DiGraph([(7, "b"), (3, "a"), (3, "b")])
    nx.set_node_attributes(source, {3: 0, 7: 0, "a": 1, "b": 1}, "bipartite")
    g = dgl.bipartite_from_networkx(source, "user", "r", "item", v_attrs=["bipartite"])
    assert (edges(g), g.dstdata["bipartite"].tolist()) == ([[1, 0, 0], [1, 0, 1]], [1, 1])
    with pytest.raises(dgl.DGLError, match="does not lead"):
        dgl.bipartite_from_networkx(source.reverse(), "user", "r", "item")


def test_types_become_networkx_attributes(shop):
    converted = dgl.to_networkx(shop, ["x"])
    assert converted.nodes[2] == {"ntype": "item", "x": 20}
    assert converted.edges[0, 2, 0] == {"id": 0, "etype": ("brand", "makes", "item")}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"node_attrs": ["x"]}, "lack the attribute 'x'"),
        ({"edge_attrs": ["name"]}, "must hold numbers"),
        ({"edge_id_attr_name": "id"}, "each of 0 to 1 once"),
    ],
)
def test_bad_networkx_attributes_are_refused(options, cause):
    source = nx.DiGraph()
    source.add_edges_from([(0, 1), (1, 2)], name="text", id=1)
    with pytest.raises(dgl.DGLError, match=cause):
        dgl.from_networkx(source, **options)
