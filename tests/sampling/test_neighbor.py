import itertools
import multiprocessing
import pickle

import pytest
import torch

import dgl
from dgl.sampling import sample_neighbors, sample_neighbors_biased, select_topk

NAN, INF = float("nan"), float("inf")


def picked(g):
    return g.edata[dgl.EID].long()


def chances_of_sets(weights, k):
    """The probability of each set, as a bit mask, when drawing k in turn from those left."""
    chances = torch.zeros(2 ** len(weights), dtype=torch.float64)
    for order in itertools.permutations(range(len(weights)), k):
        chance, left = 1.0, sum(weights)
        for i in order:
            chance, left = chance * weights[i] / left, left - weights[i]
        chances[sum(1 << i for i in order)] += chance
    return chances


@pytest.mark.parametrize("edge_dir", ["in", "out"])
@pytest.mark.parametrize("prob", [None, "w", "mask"])
@pytest.mark.parametrize("replace", [False, True])
def test_each_seed_gets_its_fanout_of_eligible_edges(multigraph, edge_dir, prob, replace):
    g, seeds, excluded = multigraph, torch.randperm(40)[:30], torch.randint(600, (200,))
    g.edata["mask"] = g.edata["w"] > 0
    eligible = g.edata["mask"].clone() if prob else torch.ones(600, dtype=torch.bool)
    eligible[excluded] = False
    own = g.edges()[edge_dir == "in"].long()
    available = own[eligible].bincount(minlength=40)[seeds]
    for fanout in (0, 1, 5, 70, -1):
        got = sample_neighbors(g, seeds, fanout, edge_dir, prob, replace, exclude_edges=excluded)
        ids = picked(got)
        counts = (available > 0) * fanout if replace else available.clamp(max=fanout)
        assert own[ids].equal(seeds.repeat_interleave(available if fanout < 0 else counts))
        assert eligible[ids].all()
        assert (replace and fanout > 0) or len(ids.unique()) == len(ids)
        torch.testing.assert_close(got.edges(), g.find_edges(ids))
        assert got.edata["w"].equal(g.edata["w"][ids]) and got.ndata["x"] is g.ndata["x"]


@pytest.mark.parametrize(("degree", "k"), [(6, 2), (5, 4), (11, 10)])
def test_uniform_sets_are_equally_likely(star, assert_follows, degree, k):
    ids = picked(sample_neighbors(star([1.0] * degree), [0] * 20_000, k))
    sets = [mask.bit_count() == k for mask in range(2**degree)]
    assert_follows((1 << ids).view(-1, k).sum(1), sets)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64, torch.int64])
def test_weighted_sets_are_those_of_drawing_in_turn(star, assert_follows, dtype):
    weights = [1, 0, 8, 3, 2, 5]
    g = star(torch.tensor(weights, dtype=dtype))
    ids = picked(sample_neighbors(g, [0] * 20_000, 3, prob="w"))
    assert_follows((1 << ids).view(-1, 3).sum(1), chances_of_sets(weights, 3))


@pytest.mark.parametrize("weights", [[1.0, 1.0, 1.0], [0.0, 2.0, 0.0, 5.0, 1.0, 0.0]])
def test_draws_with_replacement_are_independent(star, assert_follows, weights):
    prob = "w" if 0 in weights else None
    ids = picked(sample_neighbors(star(weights), [0] * 20_000, 2, prob=prob, replace=True))
    low, high = ids.view(-1, 2).sort().values.T
    pairs = torch.outer(*[torch.tensor(weights)] * 2)
    assert_follows(low * len(weights) + high, (pairs.triu() + pairs.triu(1)).flatten())


def test_excluded_edges_leave_the_rest_uniform(star, assert_follows):
    ids = picked(sample_neighbors(star([1.0] * 5), [0] * 10_000, 2, exclude_edges=[3, 0, 3]))
    assert_follows((1 << ids).view(-1, 2).sum(1), chances_of_sets([0, 1, 1, 0, 1], 2))


def test_relations_have_their_own_fanouts_and_weights(shop):
    fanout = {"buys": 5, ("item", "bought", "user"): 1, "makes": 0}
    got = shop.sample_neighbors({"item": [0, 1], "user": [1]}, fanout, prob="w")
    assert got.edges["buys"].data[dgl.EID].tolist() == [1, 3, 2]
    assert (got.num_edges("bought"), got.num_edges("makes"), got.num_nodes()) == (1, 0, 6)


def test_features_can_be_left_out(multigraph):
    got = sample_neighbors(multigraph, [0], 2, copy_ndata=False, copy_edata=False)
    assert (list(got.ndata), list(got.edata), got.num_edges()) == ([], [], 2)


def test_a_sample_of_a_batch_is_a_batch(star):
    got = sample_neighbors(dgl.batch([star([1.0] * 2), star([1.0] * 5)]), [3, 0], 3)
    assert [part.num_edges() for part in dgl.unbatch(got)] == [2, 3]


@pytest.mark.parametrize("prob", [None, "w"])
def test_samples_depend_on_the_seed_and_not_on_threads(multigraph, prob):
    def draw(seed, threads):
        torch.set_num_threads(threads)
        dgl.seed(seed)
        return picked(sample_neighbors(multigraph, list(range(40)) * 200, 3, prob=prob)).tolist()

    assert draw(3, 1) == draw(3, 3) != draw(4, 3)


def test_a_forked_child_samples_after_threaded_work():
    g, seeds = dgl.rand_graph(10, 100), torch.zeros(20_000, dtype=torch.int64)
    context = multiprocessing.get_context("fork")
    result = context.Value("i", -1)

    def sample():
        result.value = sample_neighbors(g, seeds, 3).num_edges()

    torch.set_num_threads(2)
    sample_neighbors(g, seeds, 3)
    child = context.Process(target=sample)
    child.start()
    child.join(30)
    child.kill()
    child.join()
    assert result.value == 60_000


@pytest.mark.parametrize("bad", [-1.0, NAN, INF])
@pytest.mark.parametrize("fanout", [1, -1])
def test_bad_probabilities_are_refused(star, bad, fanout):
    with pytest.raises(dgl.DGLError, match="node 0 has an edge whose probability"):
        sample_neighbors(star([1.0, bad]), [1, 0], fanout, prob="w")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"nodes": [40]}, "40.*out of range"),
        ({"nodes": [-1]}, "negative"),
        ({"nodes": [40], "fanout": 0}, "out of range"),
        ({"fanout": -2}, "fanout must be"),
        ({"fanout": 1.5}, "fanout must be"),
        ({"fanout": 2**62, "replace": True, "nodes": [0] * 4}, "overflows"),
        ({"edge_dir": "up"}, "edge_dir"),
        ({"prob": "absent"}, "does not exist"),
        ({"prob": "wide"}, "one real weight"),
        ({"exclude_edges": [600]}, "exclude_edges.*out of range"),
    ],
)
def test_bad_arguments_are_refused(multigraph, arguments, cause):
    multigraph.edata["wide"] = torch.ones(600, 2)
    with pytest.raises(dgl.DGLError, match=cause):
        sample_neighbors(multigraph, **{"nodes": [0], "fanout": 2, **arguments})


def test_several_types_need_dicts(shop):
    with pytest.raises(dgl.DGLError, match="dict by type"):
        sample_neighbors(shop, [0], 1)
    with pytest.raises(dgl.DGLError, match=r"lacks.*makes"):
        sample_neighbors(shop, {"item": [0]}, {"buys": 1, "bought": 1})


def test_offsets_changed_in_place_are_refused(multigraph):
    multigraph.adj_tensors("csc")[0][1] = 10**6
    with pytest.raises(dgl.DGLError, match="in place"):
        sample_neighbors(multigraph, [0], 2)


@pytest.mark.parametrize("edge_dir", ["in", "out"])
def test_biased_edges_weigh_what_their_tags_do(star, assert_follows, edge_dir):
    g, tags, bias = star([1.0] * 5), torch.tensor([0, 3, 0, 2, 3, 0]), [1.0, 9.0, 0.0, 4.0]
    g = dgl.sort_csc_by_tag(g, tags) if edge_dir == "in" else dgl.sort_csr_by_tag(g.reverse(), tags)
    g = pickle.loads(pickle.dumps(g))
    ids = picked(sample_neighbors_biased(g, [0] * 10_000, 2, bias, edge_dir))
    assert_follows((1 << ids).view(-1, 2).sum(1), chances_of_sets([4, 1, 0, 4, 1], 2))


def test_biased_sampling_needs_matching_tags(star):
    g = star([1.0] * 3)
    with pytest.raises(dgl.DGLError, match="sort_csc_by_tag"):
        sample_neighbors_biased(g, [0], 1, [1.0, 1.0])
    g = dgl.sort_csc_by_tag(g, [0, 1, 0, 1])
    for bias, cause in (([1.0], "each tag"), ([1.0, NAN], "finite")):
        with pytest.raises(dgl.DGLError, match=cause):
            sample_neighbors_biased(g, [0], 1, bias)
    with pytest.raises(dgl.DGLError, match="tag offsets"):
        sample_neighbors_biased(g, [0], 1, [1.0, 1.0], "out")


@pytest.mark.parametrize("ascending", [False, True])
@pytest.mark.parametrize("k", [1, 4, -1])
def test_topk_lists_the_best_edges_first(multigraph, ascending, k):
    g, want = multigraph, []
    g.edata["w"] = torch.randint(-5, 5, (600, 1)).float()
    for node in range(40):
        ids = g.in_edges(node, "eid").long()
        order = g.edata["w"][ids, 0].sort(stable=True, descending=not ascending).indices
        want += ids[order].tolist()[: None if k < 0 else k]
    assert picked(select_topk(g, k, "w", ascending=ascending)).tolist() == want


def test_topk_tells_large_integers_apart_and_refuses_nan(star):
    assert picked(select_topk(star([2**60, 2**60 + 1, -3]), 1, "w", [0])).tolist() == [1]
    assert picked(select_topk(star([-INF, INF, 0.0]), 2, "w")).tolist() == [1, 2]
    with pytest.raises(dgl.DGLError, match="NaN"):
        select_topk(star([1.0, NAN]), 1, "w")


@pytest.mark.parametrize("degree", [6, 32, 33, 100])
@pytest.mark.parametrize("spared", [2, 4])
def test_exclusion_is_uniform_in_short_and_long_rows(degree, spared):
    g = dgl.graph((torch.arange(degree), torch.zeros(degree, dtype=torch.int64)))
    is_eligible = torch.arange(degree) % spared != 1
    dgl.seed(0)
    excluded, seeds = (~is_eligible).nonzero()[:, 0], [0] * 20_000
    ids = sample_neighbors(g, seeds, 2, exclude_edges=excluded).edata[dgl.EID].view(-1, 2)
    assert is_eligible[ids].all()
    assert (ids[:, 0] != ids[:, 1]).all()
    counts = ids.flatten().bincount(minlength=degree)[is_eligible].double()
    assert (counts - counts.mean()).abs().max() < 5 * counts.mean().sqrt()


@pytest.mark.parametrize("edge_dir", ["in", "out"])
@pytest.mark.parametrize("prob", [None, "w"])
def test_many_excluded_edges_give_what_a_few_would(idtype, prob, edge_dir, monkeypatch):
    g = dgl.graph(tuple(torch.randint(3000, (2, 40_000))), num_nodes=3000, idtype=idtype)
    g.edata["w"] = torch.rand(40_000)
    left_out, seeds = torch.randint(40_000, (20_000,), dtype=idtype), g.nodes()[::100]
    sampler, found = dgl.dataloading.NeighborSampler([4, -1], edge_dir, prob), []
    for most in (0, 20_000):
        monkeypatch.setattr("edgewise.sampling.neighborhoods._MOST_SORTED_EXCLUDED", most)
        dgl.seed(0)
        blocks = sampler.sample_blocks(g, seeds, left_out)[2]
        found.append(torch.cat([block.edata[dgl.EID] for block in blocks]))
    assert len(found[0]) > 500
    assert found[0].equal(found[1])
    assert not torch.isin(found[0], left_out).any()
