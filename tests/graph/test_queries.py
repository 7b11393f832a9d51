import numpy as np
import pytest
import torch
from torch.testing import assert_close

import dgl


def lists(tensors):
    return [tensor.tolist() for tensor in tensors]


def test_integers_give_python_values_and_sequences_give_tensors(diamond):
    g = diamond
    answers = [g.in_degrees(2), g.out_degrees(3), g.edge_ids(1, 2)]
    answers += [g.has_nodes(4), g.has_edges_between(0, 1)]
    assert [(a, type(a)) for a in answers] == [
        (2, int),
        (0, int),
        (4, int),
        (False, bool),
        (True, bool),
    ]
    assert g.in_degrees([3, 0]).tolist() == [2, 0]
    assert g.has_edges_between(0, [1, 3]).tolist() == [True, False]
    assert g.edge_ids(torch.tensor([1, 0]), 2).tolist() == [4, 1]
    assert g.in_degrees().dtype == g.nodes().dtype == g.edges("eid").dtype == g.idtype


def test_neighbours(diamond):
    assert lists(diamond.in_edges([3, 2], "all")) == [[1, 2, 0, 1], [3, 3, 2, 2], [2, 3, 1, 4]]
    assert diamond.out_edges(1, "eid").tolist() == [2, 4]
    assert lists([diamond.predecessors(2), diamond.successors(1)]) == [[0, 1], [3, 2]]
    assert lists(diamond.find_edges([4, 0])) == [[1, 0], [2, 1]]
    assert diamond.edges("eid", "srcdst").tolist() == [0, 1, 4, 2, 3]


def test_parallel_edges(diamond):
    assert not diamond.is_multigraph
    diamond.add_edges(0, 2)
    assert (diamond.is_multigraph, diamond.edge_ids(0, 2)) == (True, 1)
    assert lists(diamond.edge_ids([0, 3], [2, 3], return_uv=True)) == [[0, 0], [2, 2], [1, 5]]


def test_answers_may_be_changed_without_harm(diamond):
    diamond.in_degrees().zero_()
    diamond.edges("eid", "srcdst").zero_()
    diamond.ntypes.clear()
    assert (diamond.in_degrees(3), diamond.edge_ids(1, 2), diamond.ntypes) == (2, 4, ["_N"])


@pytest.mark.parametrize("bad", [10**9, -1])
@pytest.mark.parametrize(
    "query", ["in_edges", "out_edges", "in_degrees", "out_degrees", "find_edges", "successors"]
)
def test_missing_ids_are_refused(diamond, query, bad):
    with pytest.raises(dgl.DGLError, match=f"{query}: .*(out of range|negative)"):
        getattr(diamond, query)([2, bad])


def test_a_missing_edge_is_named(diamond):
    with pytest.raises(dgl.DGLError, match="from 3 to 0 does not exist"):
        diamond.edge_ids([0, 3], [1, 0])


def test_matrices():
    g = dgl.graph(([0, 1, 0, 2], [1, 1, 1, 0]))
    want = [[0, 2, 0], [0, 1, 0], [1, 0, 0]]
    assert g.adj_external().to_dense().tolist() == want
    for scipy_fmt in ("coo", "csr"):
        matrix = g.adj_external(transpose=True, scipy_fmt=scipy_fmt)
        matrix.sum_duplicates()
        assert (matrix.format, matrix.T.toarray().tolist()) == (scipy_fmt, want)
    assert g.in_edges(1, "eid").tolist() == [0, 1, 2]
    assert g.inc("in").to_dense().tolist() == [[0, 0, 0, 1], [1, 1, 1, 0], [0, 0, 0, 0]]
    assert g.inc("both").to_dense().equal((g.inc("in") - g.inc("out")).to_dense())


@pytest.mark.parametrize("spell", [int, np.int32, np.int64, torch.tensor])
@pytest.mark.parametrize("stored", ["coo", "csr", "csc"])
def test_one_node_gets_the_answers_of_a_list_of_it(random_graph, stored, spell):
    made = random_graph(12, 30)
    in_order = dgl.graph(made.edges(order="srcdst"), num_nodes=12)
    for g in (made, in_order):
        g = g.formats(stored).formats(["coo", "csr", "csc"])
        for node in range(12):
            for query in (g.in_edges, g.out_edges):
                assert_close(query(spell(node), "all"), query([node], "all"))
            assert_close(g.successors(spell(node)), g.out_edges([node])[1])
            assert_close(g.predecessors(spell(node)), g.in_edges([node])[0])
            assert g.in_degrees(spell(node)) == len(g.predecessors([node]))


def test_the_answers_for_one_node_are_copies(diamond):
    before = lists(diamond.out_edges(1, "all"))
    for answer in (*diamond.out_edges(1, "all"), diamond.successors(1)):
        answer.zero_()
    assert lists(diamond.out_edges(1, "all")) == before


@pytest.mark.parametrize("bad", [-1, 4, 2**70, True, 1.5, torch.tensor(-1), torch.tensor(True)])
def test_one_bad_node_is_refused(diamond, bad):
    for query in (diamond.successors, diamond.in_edges, diamond.out_degrees):
        with pytest.raises(dgl.DGLError):
            query(bad)
