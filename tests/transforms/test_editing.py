import pytest
import torch

import dgl


def test_the_functional_forms_leave_their_argument_alone():
    g = dgl.graph(([0, 1], [1, 2]))
    changed = [dgl.add_nodes(g, 2), dgl.add_edges(g, 0, 3), dgl.remove_nodes(g, 0, store_ids=True)]
    changed += [dgl.remove_edges(g, 1), g]
    sizes = [(each.num_nodes(), each.num_edges()) for each in changed]
    assert (sizes, list(g.ndata)) == ([(5, 2), (4, 3), (2, 1), (3, 1), (3, 2)], [])


@pytest.mark.parametrize("only", ["coo", "csr", "csc"])
def test_reverse_keeps_edge_ids_and_the_batch(only):
    g = dgl.graph(([2, 0, 3, 0], [1, 3, 0, 1]))
    g.ndata["x"] = g.edata["w"] = torch.arange(4.0)
    g = dgl.batch([g, g]).formats(only)
    turned = g.reverse(copy_ndata=False, copy_edata=True)
    torch.testing.assert_close(turned.edges(), g.edges()[::-1])
    assert (list(turned.ndata), dgl.sum_edges(turned, "w").tolist()) == ([], [6, 6])
    assert (list(g.reverse().ndata), list(g.reverse().edata)) == (["x"], [])


def test_reverse_swaps_the_types_of_each_relation():
    g = dgl.reverse(dgl.heterograph({("a", "r", "b"): ([2], [0])}))
    assert (g.canonical_etypes, g.in_degrees().tolist()) == ([("b", "r", "a")], [0, 0, 1])
    with pytest.raises(dgl.DGLError, match="block"):
        dgl.reverse(dgl.create_block(([0], [0])))
