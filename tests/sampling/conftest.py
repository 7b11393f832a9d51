import pytest
import torch
from scipy.stats import chisquare

import dgl


@pytest.fixture(autouse=True)
def one_thread():
    """Threads only slow these small samples down. Tests of threading ask for their own."""
    torch.set_num_threads(1)


@pytest.fixture(params=[torch.int32, torch.int64], ids=["int32", "int64"])
def idtype(request):
    return request.param


@pytest.fixture
def star(idtype):
    """Makes the graph whose edge i runs from node i + 1 to node 0, with the weights w."""

    def make(weights):
        weights = torch.as_tensor(weights)
        leaves = torch.arange(1, len(weights) + 1)
        g = dgl.graph((leaves, torch.zeros_like(leaves)), idtype=idtype)
        g.edata["w"] = weights
        return g

    return make


@pytest.fixture
def multigraph(idtype):
    """A hub, loops, parallel edges, a node without edges, and weights of which some are 0."""
    src, dst = torch.randint(39, (600,)), (torch.rand(600) ** 3 * 39).long()
    g = dgl.graph((src, dst), num_nodes=40, idtype=idtype)
    g.ndata["x"] = torch.randn(40, 2)
    g.edata["w"] = torch.rand(600) * (torch.rand(600) < 0.7)
    return g


@pytest.fixture
def shop(idtype):
    """Three users, two items and one brand."""
    g = dgl.heterograph(
        {
            ("user", "buys", "item"): ([0, 1, 1, 2], [0, 0, 1, 0]),
            ("item", "bought", "user"): ([0, 0, 1, 0], [0, 1, 1, 2]),
            ("brand", "makes", "item"): ([0], [1]),
        },
        idtype=idtype,
    )
    g.nodes["user"].data["x"] = torch.tensor([1.0, 2.0, 4.0])
    g.edges["buys"].data["w"] = torch.tensor([0.0, 1.0, 2.0, 3.0])
    return g


@pytest.fixture
def assert_follows():
    """Checks that outcomes, numbered from 0, are as frequent as their weights say."""

    def check(outcomes, weights):
        weights = torch.as_tensor(weights, dtype=torch.float64)
        counts = outcomes.long().bincount(minlength=len(weights))
        possible = weights > 0
        assert counts[~possible].sum() == 0
        expected = weights[possible] / weights.sum() * len(outcomes)
        assert chisquare(counts[possible], expected).pvalue > 1e-4

    return check
