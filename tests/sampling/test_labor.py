import pytest
import torch
from scipy.optimize import brentq

import dgl
from dgl.sampling import sample_labors


@pytest.fixture
def dense():
    """100 seeds that draw on the same 300 nodes, with degrees from 10 to 109."""
    src = torch.cat([torch.randperm(300)[: 10 + seed] for seed in range(100)])
    return dgl.graph((src, torch.arange(100).repeat_interleave(torch.arange(10, 110))))


def neighbours(g):
    return set(g.edges()[0].tolist())


def copies_of_a_star(weights, count):
    """Stars that share no node, so that their picks are independent."""
    leaves = torch.arange(count * len(weights))
    g = dgl.graph((leaves + count, leaves // len(weights)))
    g.edata["w"] = torch.tensor(weights).repeat(count)
    return g


def test_each_edge_is_picked_with_fanout_over_degree():
    got, (importances,) = sample_labors(copies_of_a_star([1.0] * 8, 5000), range(5000), 2)
    rates = (got.edata[dgl.EID] % 8).bincount() / 5000
    torch.testing.assert_close(rates, torch.full((8,), 0.25), atol=0.025, rtol=0)
    assert importances.numel() == 0


@pytest.mark.parametrize("weights", [[1.0, 2.0, 3.0, 4.0], [1.0, 2.0, 3.0, 4.0, 5.0, 9.0]])
def test_weighted_picks_have_the_variance_of_neighbour_sampling(weights):
    w, degree = torch.tensor(weights, dtype=torch.float64), len(weights)
    target = w.square().sum() + w.sum() ** 2 * (1 / (degree - 1) - 1 / degree)
    scale = brentq(lambda c: float((w.square() / (c * w).clamp(max=1)).sum() - target), 1e-3, 1)
    chances = (scale * w).clamp(max=1)
    g = copies_of_a_star(weights, 8000)
    got, (importances,) = sample_labors(g, range(8000), degree - 1, prob="w")
    edges = got.edata[dgl.EID] % degree
    torch.testing.assert_close(edges.bincount() / 8000, chances.float(), atol=0.02, rtol=0)
    want = (w / chances).float()[edges]
    torch.testing.assert_close(
        importances, dgl.ops.e_div_v(got, want, dgl.ops.copy_e_mean(got, want))
    )


def test_seeds_share_more_neighbours_with_importance_sampling(dense):
    def mean_size(sample):
        return sum(len(neighbours(sample())) for _ in range(20)) / 20

    seeds = range(100)
    plain = mean_size(lambda: dense.sample_neighbors(seeds, 5))
    shared = mean_size(lambda: sample_labors(dense, seeds, 5)[0])
    optimised = mean_size(lambda: sample_labors(dense, seeds, 5, importance_sampling=-1)[0])
    assert optimised < 0.9 * shared < 0.5 * plain


@pytest.mark.parametrize("rounds", [1, -1])
def test_importances_make_the_mean_nearly_unbiased(dense, rounds):
    x, total = torch.linspace(0, 1, 300), torch.zeros(300)
    for _ in range(150):
        got, (importances,) = sample_labors(dense, range(100), 10, importance_sampling=rounds)
        sums = dgl.ops.copy_e_sum(got, importances)
        torch.testing.assert_close(sums, got.in_degrees().float())
        total += dgl.ops.u_mul_e_mean(got, x, importances) / 150
    torch.testing.assert_close(total, dgl.ops.copy_u_mean(dense, x), atol=0.04, rtol=0)


@pytest.mark.parametrize("edge_dir", ["in", "out"])
@pytest.mark.parametrize("fanout", [-1, 0, 1, 12])
@pytest.mark.parametrize("keys", [[5], [5, 6]])
def test_no_weights_pick_what_equal_ones_do(dense, edge_dir, fanout, keys):
    """The two take different kernels."""
    dense.edata["w"] = torch.ones(dense.num_edges())
    options = {"random_seed": keys, "seed2_contribution": 0.3, "exclude_edges": range(0, 5000, 7)}
    plain, weighted = (
        sample_labors(dense, range(100), fanout, edge_dir, prob, **options)[0].edata[dgl.EID]
        for prob in (None, "w")
    )
    assert plain.equal(weighted)
    assert (len(plain) == 0) == (fanout == 0)


def test_two_seeds_move_the_sample_smoothly(dense):
    def draw(seeds, share=0.0):
        return neighbours(sample_labors(dense, [90], 20, "in", None, 0, seeds, share)[0])

    start = draw([1, 2])
    assert start == draw([1, 7]) == draw([9, 1], 1.0)
    assert len(start & draw([1, 2], 0.1)) > len(start & draw([1, 2], 0.9))
    assert draw(torch.tensor([5])) == draw(5) != draw(6)


def test_excluded_and_weightless_edges_are_never_picked(shop):
    got, importances = shop.sample_labors({"item": [0]}, 1, prob="w", exclude_edges={"buys": [3]})
    assert got.edges["buys"].data[dgl.EID].tolist() == [1]
    assert [each.tolist() for each in importances] == [[], [], [1.0]]


def test_bad_input_is_refused(star):
    with pytest.raises(dgl.DGLError, match="probability"):
        sample_labors(star([1.0, -1.0]), [0], 1, prob="w")
    with pytest.raises(dgl.DGLError, match="random_seed"):
        sample_labors(star([1.0]), [0], 1, random_seed=[1, 2, 3])
    with pytest.raises(dgl.DGLError, match="seed2_contribution"):
        sample_labors(star([1.0]), [0], 1, seed2_contribution=2)


def test_bytes_are_a_mask():
    g = dgl.graph(([1, 2, 3], [0, 0, 0]))
    g.edata["mask"] = torch.tensor([1, 255, 1], dtype=torch.uint8)
    _, (importances,) = dgl.sampling.sample_labors(g, [0], 3, prob="mask")
    assert importances.tolist() == [1, 1, 1]
