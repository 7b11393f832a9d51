import pytest
import torch

import dgl


def test_batch_renumbers_graph_by_graph(diamond):
    g = dgl.batch([diamond, diamond], edata=None)
    assert g.edges()[0].tolist() == [0, 0, 1, 2, 1, 4, 4, 5, 6, 5]
    assert (g.batch_size, g.batch_num_nodes().tolist(), list(g.edata)) == (2, [4, 4], [])
    assert g.batch_num_edges().dtype == g.idtype


@pytest.mark.parametrize("only", ["coo", "csr", "csc"])
def test_unbatch_and_slice_batch_undo_batch(random_graph, assert_same_graph, only):
    parts = [random_graph(*size).formats(only) for size in [(4, 9), (0, 0), (3, 0), (1, 2)]]
    g = dgl.batch([dgl.batch(parts[:2]), *parts[2:]])
    for i, (got, want) in enumerate(zip(dgl.unbatch(g), parts, strict=True)):
        assert_same_graph(got, want)
        assert_same_graph(dgl.slice_batch(g, i), want)
        assert got.formats() == want.formats() == {"created": [only], "not created": []}
    assert dgl.slice_batch(g, 3, store_ids=True).edata[dgl.EID].tolist() == [9, 10]


@pytest.mark.parametrize("allowed", [["coo", "csr", "csc"], ["csc"]])
def test_a_batch_of_large_graphs_takes_over_their_formats(allowed):
    parts = [dgl.rand_graph(300, 5000).formats(allowed) for _ in range(3)]
    plain = dgl.batch([dgl.graph(part.edges(), num_nodes=300) for part in parts])
    for part in parts:
        part.create_formats_()
    g = dgl.batch(parts)
    assert g.formats() == {"created": allowed, "not created": []}
    for name in allowed:
        assert all(map(torch.equal, g.adj_tensors(name), plain.adj_tensors(name)))


def test_batches_of_heterographs(shop, assert_same_graph):
    smaller = dgl.remove_nodes(shop, 0, "user")
    g = dgl.batch([smaller, shop])
    assert g.batch_num_edges("buys").tolist() == g["buys"].batch_num_edges().tolist() == [2, 3]
    for got, want in zip(dgl.unbatch(g), (smaller, shop), strict=True):
        assert_same_graph(got, want)


def test_graphs_without_edges_need_no_edge_features(diamond):
    lone = dgl.graph(([], []), num_nodes=1, idtype=diamond.idtype)
    lone.ndata["x"], lone.edata["other"] = torch.ones(1), torch.ones(0, 7)
    assert dgl.batch([lone, diamond]).edata["w"].equal(diamond.edata["w"])
    assert dgl.batch([lone, lone]).edata["other"].shape == (0, 7)


def test_batch_after_removing_edges_from_only_some_graphs(diamond):
    g = dgl.batch([dgl.remove_edges(diamond, [0, 3]), dgl.remove_edges(diamond, [])])
    assert g.edata["w"].tolist() == [20, 30, 50, 10, 20, 30, 40, 50]


def test_graphs_that_differ_are_refused(diamond, shop):
    def changed(**features):
        g = diamond.clone()
        g.ndata.update(features)
        return g

    other_ids = diamond.int() if diamond.idtype == torch.int64 else diamond.long()
    for graphs, cause in [
        ([], "not empty"),
        (diamond, "list of graphs"),
        ([diamond, None], "item 1"),
        ([diamond, shop], "same types"),
        ([diamond, other_ids], "astype"),
        ([dgl.create_block(([0], [0]))], "blocks"),
        ([diamond, changed(y=torch.ones(4))], "'y' is missing"),
        ([diamond, changed(x=torch.ones(4, 1))], "shape and dtype of feature 'x'"),
        ([diamond, changed(x=torch.ones(4).double())], "shape and dtype of feature 'x'"),
    ]:
        with pytest.raises(dgl.DGLError, match=cause):
            dgl.batch(graphs)


def test_sizes_can_be_set_by_hand(idtype):
    g = dgl.graph(([0, 2, 3], [1, 3, 4]), idtype=idtype)
    assert [part.num_edges() for part in dgl.unbatch(g, [2, 3], [1, 2])] == [1, 2]
    assert g.batch_size == 1
    g.set_batch_num_nodes(torch.tensor([2, 3]))
    with pytest.raises(dgl.DGLError, match="Set both"):
        dgl.unbatch(g)
    g.set_batch_num_edges([2, 1])
    for split in (dgl.unbatch, lambda g: dgl.slice_batch(g, 0)):
        with pytest.raises(dgl.DGLError, match="outside its own graph"):
            split(g)
    with pytest.raises(dgl.DGLError, match="negative"):
        g.set_batch_num_nodes([6, -1])
    with pytest.raises(dgl.DGLError, match="out of range"):
        dgl.slice_batch(g, 2)


def test_sizes_that_do_not_add_up_are_refused_only_where_they_matter():
    g = dgl.graph(([0, 2, 3], [1, 3, 4]))
    g.ndata["x"], g.edata["w"] = torch.ones(5), torch.ones(3)
    g.set_batch_num_edges([7, 7])
    g.set_batch_num_nodes([2, 3])
    for each in (g, g.int(), g.local_var()):
        assert each.batch_num_edges().tolist() == [7, 7]
        assert dgl.sum_nodes(each, "x").tolist() == [2, 3]
        for call in (dgl.unbatch, lambda g: dgl.sum_edges(g, "w")):
            with pytest.raises(dgl.DGLError, match="set_batch_num_edges add up to 14"):
                call(each)
    g.set_batch_num_edges([1, 2])
    assert dgl.sum_edges(g, "w").tolist() == [1, 2]
    g.set_batch_num_nodes([2, 10**8])
    assert g.batch_size == 2
    with pytest.raises(dgl.DGLError, match="set_batch_num_nodes add up to"):
        dgl.sum_nodes(g, "x")


def test_merge_overlays_graphs(diamond):
    small = dgl.graph(([1], [0]), idtype=diamond.idtype)
    small.ndata["x"], small.edata["w"] = -torch.ones(2), torch.ones(1)
    g = dgl.merge([diamond, small])
    assert (g.ndata["x"].tolist(), g.edge_ids(1, 0), g.edata["w"][5]) == ([-1, -1, 4, 8], 5, 1)


@pytest.mark.parametrize(
    "last",
    [
        torch.randn(3, 4),
        torch.randn(4, 3).T,
        torch.randn(3, 4, requires_grad=True),
        torch._neg_view(torch.randn(3, 4)),
    ],
    ids=["plain", "strided", "learnt", "negated"],
)
def test_features_of_any_kind_are_joined(last):
    features = [torch.randn(2, 4), last]
    graphs = [dgl.graph(([0], [1]), num_nodes=len(x)) for x in features]
    for g, x in zip(graphs, features, strict=True):
        g.ndata["x"] = x
    joined = dgl.batch(graphs).ndata["x"]
    assert torch.equal(joined, torch.cat(features))
    assert joined.requires_grad == last.requires_grad


@pytest.mark.parametrize("rows", [[], [0], [8], [2, 0, 1, 8, 3], [0, 1, 4, 4, 5]])
def test_the_sizes_of_a_part_count_its_rows_in_each_graph(random_graph, rows):
    batch = dgl.batch([random_graph(4, edges) for edges in (0, 3, 0, 0, 6, 0)])
    part = batch.edge_subgraph(rows, relabel_nodes=False)
    first = sum(row < 3 for row in rows)
    assert part.batch_num_edges().tolist() == [0, first, 0, 0, len(rows) - first, 0]
    weights = batch.edata["w"]
    assert torch.allclose(dgl.sum_edges(part, "w")[1], weights[[r for r in rows if r < 3]].sum(0))


@pytest.mark.parametrize("rows", [[3, 0], [0, 8, 2]])
def test_a_part_whose_rows_mix_the_graphs_is_one_graph(random_graph, rows):
    batch = dgl.batch([random_graph(4, 3), random_graph(4, 6)])
    assert batch.edge_subgraph(rows, relabel_nodes=False).batch_num_edges().tolist() == [len(rows)]
