import pytest
import torch
from torch.testing import assert_close

import dgl
from transform_cases import pairs


@pytest.fixture(params=["bruteforce-blas", "products alone", "bruteforce", "kd-tree", "nn-descent"])
def algorithm(request, monkeypatch):
    if request.param != "products alone":
        return request.param
    monkeypatch.setattr("edgewise._kernels.points._suits_a_tree", lambda *given: False)
    return "bruteforce-blas"


def neighbours(g):
    return g.edges()[0].view(g.num_nodes(), -1).sort().values


@pytest.mark.parametrize("exclude_self", [False, True])
@pytest.mark.parametrize("dist", ["euclidean", "cosine"])
def test_knn_graphs_find_the_nearest_of_each_set(algorithm, exclude_self, dist):
    x, sizes = torch.randn(150, 3, dtype=torch.float64), [10, 0, 97, 10, 33]
    unit = x / x.norm(dim=1, keepdim=True) if dist == "cosine" else x
    for g, counts in (
        (dgl.knn_graph(x, 5, algorithm, dist, exclude_self), [150]),
        (dgl.knn_graph(x.view(3, 50, 3), 5, algorithm, dist, exclude_self), [50] * 3),
        (dgl.segmented_knn_graph(x, 5, sizes, algorithm, dist, exclude_self), sizes),
    ):
        owners = torch.repeat_interleave(torch.tensor(counts))
        distances = torch.cdist(unit, unit).masked_fill(owners != owners[:, None], torch.inf)
        assert neighbours(g).equal(
            distances.argsort()[:, exclude_self : exclude_self + 5].sort().values
        )
        assert g.edges()[1].equal(g.nodes().repeat_interleave(5))
        assert g.batch_num_edges().tolist() == [5 * count for count in counts]


def test_knn_of_other_points_in_several_blocks(algorithm):
    x, y = torch.randn(4200, 2, dtype=torch.float64), torch.randn(130, 2, dtype=torch.float64)
    queries, found = dgl.knn(3, x, [4200], y, [130], algorithm).view(2, 130, 3)
    assert found.sort().values.equal(torch.cdist(y, x).topk(3, largest=False).indices.sort().values)
    assert queries.equal(torch.arange(130)[:, None].expand(130, 3))


@pytest.mark.parametrize(
    "x", [torch.zeros(40, 2), torch.arange(40.0)[:, None] * 1e30], ids=["equal", "overflowing"]
)
def test_ties_still_give_k_other_points(algorithm, x):
    edges = pairs(dgl.knn_graph(x, 3, algorithm, exclude_self=True))
    assert len({(u, v) for u, v in edges if u != v}) == len(edges) == 120


@pytest.mark.parametrize("exclude_self", [False, True])
@pytest.mark.filterwarnings("ignore:.*fewer neighbours")
def test_a_small_set_leaves_the_neighbours_of_the_others_alone(algorithm, exclude_self):
    sizes = [2, 30, 1, 0, 4, 2, 5]
    x = torch.rand(sum(sizes), 2)
    got = dgl.unbatch(dgl.segmented_knn_graph(x, 4, sizes, algorithm, exclude_self=exclude_self))
    for g, own in zip(got, x.split(sizes), strict=True):
        want = (
            pairs(dgl.knn_graph(own, 4, algorithm, "euclidean", exclude_self)) if len(own) else []
        )
        assert pairs(g) == want


def test_queries_of_a_small_set_get_all_its_points():
    with pytest.warns(dgl.DGLWarning, match="only 2 points"):
        queries, found = dgl.knn(3, torch.rand(7, 2), [2, 5], torch.rand(2, 2), [1, 1])
    assert queries.tolist() == [0, 0, 1, 1, 1] and sorted(found[:2].tolist()) == [0, 1]


def awkward_points(kind, size):
    x = torch.rand(300, size)
    apart = torch.randint(2, (300, 1)) * 2e4 - 1e4
    return {
        "far": x * 10 + 1e5,
        "two clusters": x + apart,
        "an outlier": torch.cat([x * 1e-3, torch.full((1, size), 1e4)]),
        "grid": (x * 6).floor() + 1e4,
        "tiny": x * 1e-25,
        "huge": x * 1e25,
    }[kind]


KINDS = ["far", "two clusters", "an outlier", "grid", "tiny", "huge"]


def exact_distances(x):
    return (x.double()[:, None] - x.double()).norm(dim=2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [3, 20])
def test_knn_is_exact_wherever_the_points_lie(algorithm, kind, size):
    x = awkward_points(kind, size)
    exact = exact_distances(x)
    found = exact.gather(1, dgl.knn_graph(x, 5, algorithm).edges()[0].view(-1, 5))
    found = found.sort().values if algorithm == "bruteforce" else found
    assert_close(found, exact.topk(5, largest=False).values, rtol=1e-6, atol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_products_find_the_same_distances_as_differences(kind):
    x = awkward_points(kind, 10)
    exact = exact_distances(x)
    r = float(exact.sort().values[:, 8].median()) * 1.001
    got = dgl.radius_graph(x, r, compute_mode="use_mm_for_euclid_dist")
    assert pairs(got) == pairs(dgl.radius_graph(x, r)) and got.num_edges() > 1000


def test_squared_distances_far_from_the_origin_and_of_bytes():
    x = awkward_points("two clusters", 3)
    squares = dgl.transforms.pairwise_squared_distance
    assert_close(squares(x[None])[0], exact_distances(x).square().float())
    assert squares(torch.tensor([[[0], [200]]], dtype=torch.uint8))[0, 0, 1] == 40_000


def test_cosine_neighbours_do_not_depend_on_length():
    x = torch.randn(100, 3)
    scaled = x * 2.0 ** torch.randint(-25, 5, (100, 1))
    assert pairs(dgl.knn_graph(scaled, 4, dist="cosine")) == pairs(
        dgl.knn_graph(x, 4, dist="cosine")
    )


@pytest.mark.parametrize(("count", "r"), [(0, 1.0), (30, 2.0), (450, 1.0), (800, 4.0)])
@pytest.mark.parametrize(("p", "self_loop"), [(2, False), (1, True)])
def test_radius_graph_includes_the_boundary(count, r, p, self_loop):
    x = torch.randint(12, (count, 3)).float().requires_grad_()
    distances = torch.cdist(x, x, p, "donot_use_mm_for_euclid_dist")
    is_edge = (distances <= r) & (self_loop | ~torch.eye(count, dtype=torch.bool))
    for points in (x.detach(), x):
        g, lengths = dgl.radius_graph(points, r, p, self_loop, get_distances=True)
        assert torch.stack(g.edges(), 1).equal(is_edge.nonzero())
        assert_close(lengths, distances[is_edge][:, None])
    got, want = (torch.autograd.grad(each.sum(), x) for each in (lengths, distances[is_edge]))
    assert_close(got, want, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: dgl.knn_graph(x, 0), "positive"),
        (lambda x: dgl.knn_graph(x[0], 1), "dimensions"),
        (lambda x: dgl.knn_graph(x[:0], 1), "empty"),
        (lambda x: dgl.knn_graph(x / 0, 1, "kd-tree"), "NaN or infinite"),
        (lambda x: dgl.knn_graph(x, 1, "best"), "algorithm"),
        (lambda x: dgl.knn_graph(x, 1, dist="city"), "dist"),
        (lambda x: dgl.segmented_knn_graph(x, 1, [5, -1]), "add up"),
        (lambda x: dgl.knn(1, x, [4], x, [2, 2]), "number of segments"),
        (lambda x: dgl.radius_graph(x, float("nan")), "positive"),
    ],
)
def test_bad_points_are_refused(call, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        call(torch.rand(4, 2))
