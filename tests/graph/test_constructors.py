import pytest
import torch

import dgl

EDGES = [[0, 2, 0], [1, 0, 2]]


def edges(g, etype=None):
    return [ids.tolist() for ids in g.edges(etype=etype)]


@pytest.mark.parametrize(
    "data",
    [
        tuple(EDGES),
        [(0, 1), (2, 0), (0, 2)],
        ("coo", EDGES),
        ("csr", ([0, 2, 2, 3], [1, 2, 0], [0, 2, 1])),
        ("csc", ([0, 1, 2, 3], [2, 0, 0], [1, 0, 2])),
    ],
)
def test_every_form_of_edges_gives_the_same_graph(data, idtype):
    g = dgl.graph(data, idtype=idtype)
    assert (edges(g), g.num_nodes(), g.idtype) == (EDGES, 3, idtype)
    assert dgl.graph(data, num_nodes=5).in_degrees().tolist() == [1, 1, 1, 0, 0]
    assert edges(dgl.DGLGraph(data)) == EDGES


def test_tensors_are_shared_and_set_the_id_type(idtype):
    src, dst = torch.tensor(EDGES, dtype=idtype)
    g = dgl.graph((src, dst))
    assert [ids.data_ptr() for ids in g.edges()] == [src.data_ptr(), dst.data_ptr()]
    assert dgl.graph((src, EDGES[1])).idtype == idtype


def test_empty_graphs():
    for g in (
        dgl.graph(([], [])),
        dgl.graph([]),
        dgl.DGLGraph(),
        dgl.graph(("csr", ([0], [], []))),
    ):
        assert (g.num_nodes(), g.num_edges(), g.idtype) == (0, 0, torch.int64)


def test_heterograph_sorts_types_and_infers_sizes(shop):
    assert shop.ntypes == shop.srctypes == shop.dsttypes == ["brand", "item", "user"]
    assert shop.etypes == ["makes", "buys", "follows"]
    assert [shop.num_nodes(t) for t in (*shop.ntypes, None)] == [1, 2, 3, 6]
    assert shop.to_canonical_etype("buys") == ("user", "buys", "item")
    assert ("user", "item", "buys") in shop.metagraph().edges
    g = dgl.heterograph({("b", "r", "a"): ([0], [1])}, {"b": 4, "alone": 2})
    assert (g.num_src_nodes(), g.srctypes, g.dsttypes) == (6, ["alone", "b"], ["a"])


def test_unknown_missing_and_ambiguous_types_are_refused():
    g = dgl.heterograph({("a", "r", "b"): ([0], [0]), ("b", "r", "a"): ([0], [0])})
    for call, cause in [
        (lambda: g.num_edges("r"), "ambiguous"),
        (lambda: g.num_edges(("a", "r", "a")), "does not exist"),
        (lambda: g.num_nodes("c"), "does not exist"),
        (lambda: g.edges(), "several edge types"),
        (lambda: g.nodes(), "several node types"),
    ]:
        with pytest.raises(dgl.DGLError, match=cause):
            call()


def test_a_block_keeps_its_two_sides_apart():
    block = dgl.create_block(([0, 1, 2], [0, 1, 1]), num_src_nodes=4)
    block.srcdata["x"], block.dstdata["x"] = torch.ones(4), torch.zeros(2)
    assert repr(block) == "Block(num_src_nodes=4, num_dst_nodes=2, num_edges=3)"
    assert (block.srcnodes().tolist(), block.dstnodes().tolist()) == ([0, 1, 2, 3], [0, 1])
    plain = dgl.block_to_graph(block)
    assert (plain.is_block, plain.canonical_etypes) == (False, [("_N_src", "_E", "_N_dst")])
    assert plain.nodes["_N_dst"].data["x"] is block.dstdata["x"]


def test_a_typed_block():
    block = dgl.create_block(
        {("a", "r", "a"): ([2], [0]), ("b", "s", "a"): ([0], [1])}, num_dst_nodes={"a": 2, "c": 0}
    )
    assert (block.srctypes, block.dsttypes) == (["a", "b"], ["a", "c"])
    assert (block.num_src_nodes("a"), block.num_dst_nodes("a"), block.num_nodes("DST/a")) == (
        3,
        2,
        2,
    )
    assert block["r"].is_block


def test_repr(diamond):
    assert repr(diamond) == (
        "Graph(num_nodes=4, num_edges=5,\n"
        "      ndata_schemes={'x': Scheme(shape=(), dtype=torch.float32)}\n"
        "      edata_schemes={'w': Scheme(shape=(), dtype=torch.float32)})"
    )


def test_the_constructor_takes_another_graphs_parts(shop, assert_same_graph):
    twin = dgl.DGLGraph(shop._graph, shop.ntypes, shop.etypes, shop._node_frames)
    assert_same_graph(twin, shop)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (([0, 7], [1, 2]), {"num_nodes": 4}, "node 7 is out of range"),
        (([1, -70000000], [0, 1]), {}, "negative"),
        (([0, 1, 2], [1, 2]), {}, "lengths must match"),
        ((torch.tensor([0.5, 1.0]), torch.tensor([1.0, 2.7])), {}, "integer"),
        ((torch.tensor([0, 2**32 + 1]), [1, 0]), {"idtype": torch.int32}, "overflow"),
        (([0], [1]), {"idtype": torch.int32, "num_nodes": 2**31}, "overflow"),
        (([0], [1]), {"idtype": torch.float32}, "idtype"),
        (([0], [1]), {"num_nodes": -1}, "negative"),
        (("csr", ([0, 3, 1, 3], [0, 1, 2], [])), {}, "indptr|pointer"),
        (("csr", ([0, 1, 2], [0, 1, 1], [])), {}, "indptr|pointer"),
        (("csr", ([], [], [])), {}, "indptr"),
        (("csr", ([0, 1, 2, 3], [1, 2, 0], [0, 1, 10**9])), {}, "permutation|range"),
        (("csr", ([0, 1, 2, 3], [1, 2, 0], [0, 1])), {}, "length"),
        (("ell", ([0], [0])), {}, "format"),
        (torch.tensor(EDGES), {}, "cannot read edges"),
        (EDGES, {}, "cannot read edges"),
    ],
)
def test_bad_edges_are_refused(data, options, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        dgl.graph(data, **options)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({}, "at least one"),
        ({"r": ([0], [0])}, "three strings"),
        ({("a", "r", "b"): (torch.tensor([1, -70000000]), torch.tensor([0, 1]))}, "negative"),
    ],
)
def test_bad_relations_are_refused(data, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        dgl.heterograph(data)


def test_random_graphs_have_distinct_edges_and_follow_the_seed(idtype):
    def draw(seed):
        dgl.seed(seed)
        return edges(dgl.rand_graph(10**6, 20, idtype))

    assert draw(1) == draw(1) != draw(2)
    full = dgl.rand_bipartite("a", "r", "b", 3, 4, 12, idtype)
    assert (full.adj_external().to_dense() == 1).all()
    with pytest.raises(dgl.DGLError, match="exceed"):
        dgl.rand_graph(2, 5)
