import math
from collections import Counter

import pytest
import torch

import dgl

# A path 0 - 1 - 2 - 3, in both directions, and a node on its own. No node has class 1.
PATH = dgl.graph(([0, 1, 2, 1, 2, 3], [1, 2, 3, 0, 1, 2]), num_nodes=5)
Y = torch.tensor([0, 0, 0, 2, 2])


def test_homophily_by_hand():
    assert dgl.edge_homophily(PATH, Y) == pytest.approx(4 / 6)
    assert dgl.node_homophily(PATH, Y[:, None]) == pytest.approx((1 + 1 + 0.5) / 5)
    assert dgl.linkx_homophily(PATH, Y) == pytest.approx((4 / 5 - 3 / 5) / 2)
    by_chance = (5 / 6) ** 2 + (1 / 6) ** 2
    one_way = dgl.graph(([0, 1, 2, 2], [1, 2, 3, 3]), num_nodes=5, idtype=torch.int32)
    for g in (PATH, one_way):
        assert dgl.adjusted_homophily(g, Y) == pytest.approx((4 / 6 - by_chance) / (1 - by_chance))


def entropy(items):
    return -sum(n / len(items) * math.log(n / len(items)) for n in Counter(items).values())


def test_informativeness_is_normalised_mutual_information():
    pairs = list(zip(*(Y[ends].tolist() for ends in PATH.edges()), strict=True))
    expected = 2 - entropy(pairs) / entropy([own for own, _ in pairs])
    assert dgl.edge_label_informativeness(PATH, Y) == pytest.approx(expected)
    # With equal degrees, drawing a node first changes nothing.
    ring, y = dgl.graph((range(9), [*range(1, 9), 0])), torch.randint(3, (9,))
    by_edge = dgl.edge_label_informativeness(ring, y)
    assert dgl.node_label_informativeness(ring, y) == pytest.approx(by_edge)
    star = dgl.graph(([0, 0, 0], [1, 2, 3]))
    by_node = dgl.node_label_informativeness(star, [0, 1, 1, 1])
    assert by_node == pytest.approx((math.log(2)) / entropy([0, 1, 1, 1]))


def test_what_is_undefined_is_nan():
    bare = dgl.graph(([], []), num_nodes=5)
    for name in ("edge_homophily", "adjusted_homophily", "node_label_informativeness"):
        assert math.isnan(getattr(dgl, name)(bare, Y))


@pytest.mark.parametrize(
    ("g", "y", "message"),
    [
        (PATH, Y[:4], "4 labels for 5 nodes"),
        (PATH, Y + 0.5, "fractional"),
        (PATH, torch.eye(5), "one dimension"),
        (dgl.heterograph({("a", "r", "b"): ([0], [3])}), Y, "homogeneous"),
    ],
)
def test_refusals(g, y, message):
    with pytest.raises(dgl.DGLError, match=message):
        dgl.edge_homophily(g, y)
