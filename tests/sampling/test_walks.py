from collections import Counter

import pytest
import torch

import dgl
from dgl.sampling import node2vec_random_walk, pack_traces, random_walk
from dgl.sampling.pinsage import _select_pinsage_neighbors


@pytest.mark.parametrize("prob", [None, "w"])
def test_walks_follow_edges_until_they_end(multigraph, prob):
    g, seeds = multigraph, torch.arange(40).repeat(5)
    traces, edges, types = random_walk(g, seeds, length=6, prob=prob, return_eids=True)
    second_order = node2vec_random_walk(g, seeds, 0.5, 3, 6, prob, return_eids=True)
    assert types.tolist() == [0] * 7 and traces.dtype == g.idtype
    for nodes, ids in ((traces, edges), second_order):
        taken = ids >= 0
        assert nodes[:, 0].equal(seeds.to(g.idtype)) and (nodes[:, 1:] >= 0).equal(taken)
        torch.testing.assert_close(
            g.find_edges(ids[taken]), (nodes[:, :-1][taken], nodes[:, 1:][taken])
        )
        assert taken.all(1).equal(seeds != 39)
        assert prob is None or (g.edata["w"][ids[taken]] > 0).all()


def test_steps_follow_the_weights(star, assert_follows):
    weights = [3.0, 0.0, 1.0, 6.0]
    g = star(weights).reverse(copy_edata=True)
    assert_follows(random_walk(g, [0] * 10_000, length=1, prob="w")[0][:, 1] - 1, weights)
    assert_follows(random_walk(g, [0] * 10_000, length=1)[0][:, 1] - 1, [1] * 4)


@pytest.mark.parametrize("degree", [63, 64, 500])
@pytest.mark.parametrize("second_order", [False, True])
def test_steps_from_a_hub_follow_its_few_weights(assert_follows, degree, second_order):
    g = dgl.graph((torch.zeros(degree, dtype=torch.int64), torch.arange(1, degree + 1)))
    g.edata["w"] = weights = torch.zeros(degree)

    def steps():
        seeds = torch.zeros(4000, dtype=torch.int64)
        if second_order:
            return node2vec_random_walk(g, seeds, 0.5, 2, 1, prob="w")[:, 1]
        return random_walk(g, seeds, length=1, prob="w")[0][:, 1]

    assert (steps() == -1).all()
    for places in ([0, 1, degree - 1], [5, 30, 40]):
        weights.data.zero_()[places] = torch.tensor([1.0, 2.0, 5.0])
        assert_follows(steps() - 1, weights)
    weights[degree // 3] = -1
    with pytest.raises(dgl.DGLError, match="negative"):
        steps()


def test_walks_end_with_the_restart_probability(assert_follows):
    loop, seeds = dgl.graph(([0], [0])), [0] * 10_000
    for restart, chances in ((0.5, [4, 2, 1, 1]), (torch.tensor([0, 0.25, 1]), [0, 1, 3, 0])):
        traces, _ = random_walk(loop, seeds, length=3, restart_prob=restart)
        assert_follows((traces[:, 1:] >= 0).sum(1), chances)


def test_a_metapath_changes_the_node_type(shop):
    traces, types = random_walk(shop, [0], metapath=["makes", "bought", "buys"], prob="w")
    assert traces[0, :3].tolist() == [0, 1, 1] and types.tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(("p", "q"), [(0.25, 4), (3, 0.5), (1e-9, 1), (1e9, 1e9)])
@pytest.mark.parametrize("can_return", [True, False])
def test_node2vec_weighs_steps_by_their_distance_from_the_last_node(
    assert_follows, p, q, can_return
):
    # From 0 to 1, and on to 0, to 2 and 3, which have an edge to 0, or to 4.
    g = dgl.graph(([0, 1, 1, 1, 1, 2, 3], [1, 0, 2, 3, 4, 0, 0]))
    g.edata["w"] = torch.tensor([1.0, can_return, 2.0, 1.0, 3.0, 1.0, 1.0])
    traces = node2vec_random_walk(g, [0] * 5000, p, q, 2, "w")
    weights = torch.tensor([can_return / p, 0, 2, 1, 3 / q])
    weights[weights < 1e-6 * weights.sum()] = 0
    if weights.count_nonzero() == 1:
        assert (traces[:, 2] == weights.argmax()).all()
    else:
        assert_follows(traces[:, 2], weights)


def test_empty_walks(multigraph):
    assert random_walk(multigraph, [3], length=0)[0].tolist() == [[3]]
    assert random_walk(multigraph, [], length=2, return_eids=True)[1].shape == (0, 2)


def test_pack_traces_drops_the_padding():
    packed = pack_traces(
        torch.tensor([[0, 1, -1], [2, 3, 4], [5, -1, -1]]), torch.tensor([0, 1, 0])
    )
    want = [[0, 1, 2, 3, 4, 5], [0, 1, 0, 1, 0, 0], [2, 3, 1], [0, 2, 5]]
    assert [part.tolist() for part in packed] == want


def test_bad_walks_are_refused(shop, star):
    g = star([1.0, float("nan")]).reverse(copy_edata=True)
    for call, cause in (
        (lambda: random_walk(g, [3], length=1), "out of range"),
        (lambda: random_walk(g, [0]), "length or a metapath"),
        (lambda: random_walk(g, [0], length=1, prob="w"), "probability"),
        (lambda: random_walk(g, [0], length=1, restart_prob=1.5), "from 0 to 1"),
        (lambda: random_walk(g, [0], length=2, restart_prob=torch.zeros(1)), "each of the 2"),
        (lambda: random_walk(shop, [0], length=1), "needs a metapath"),
        (lambda: random_walk(shop, [0], metapath=["buys", "buys"]), "does not start"),
        (lambda: node2vec_random_walk(g, [0], 0, 1, 2), "positive"),
        (lambda: node2vec_random_walk(g, [0], 1, 1, 2, "w"), "probability"),
        (lambda: dgl.sampling.PinSAGESampler(shop, "item", "brand", 1, 0, 1, 1), "one edge type"),
    ):
        with pytest.raises(dgl.DGLError, match=cause):
            call()


def test_pinsage_counts_visits(shop):
    sampler = dgl.sampling.PinSAGESampler(shop, "item", "user", 2, 0.5, 20_000, 5)
    got = sampler([1, 0])
    assert got.ntypes == ["item"] and got.num_nodes() == 2
    step = torch.tensor([[5 / 6, 1 / 6], [1 / 2, 1 / 2]])
    src, dst = got.edges()
    assert (src.tolist(), dst.tolist()) == ([0, 1, 0, 1], [1, 1, 0, 0])
    want = (step + step @ step / 2)[dst, src]
    torch.testing.assert_close(got.edata["weights"] / 20_000, want, atol=0.02, rtol=0)


@pytest.mark.parametrize("k", [0, 3, 50])
def test_the_most_visited_nodes_come_first(k):
    visits, want = torch.randint(-1, 9, (30, 12)), []
    visits[4] = -1
    for seed, row in enumerate(visits.tolist()):
        ranked = sorted(((n, node) for node, n in Counter(row).items() if node >= 0), reverse=True)
        want += [[node, seed, n] for n, node in ranked[:k]]
    got = _select_pinsage_neighbors(visits.flatten(), torch.arange(360) // 12, 12, k)
    assert torch.stack(got, 1).tolist() == want
