import pytest
import torch

import dgl


@pytest.fixture(params=[torch.int32, torch.int64], ids=["int32", "int64"])
def idtype(request):
    return request.param


@pytest.fixture
def diamond(idtype):
    """Edges 0-1, 0-2, 1-3, 2-3, 1-2 in that order; nothing enters node 0."""
    g = dgl.graph(([0, 0, 1, 2, 1], [1, 2, 3, 3, 2]), idtype=idtype)
    g.ndata["x"] = torch.tensor([1.0, 2.0, 4.0, 8.0])
    g.edata["w"] = torch.tensor([10.0, 20.0, 30.0, 40.0, 50.0])
    return g


@pytest.fixture
def shop(idtype):
    """Three users, two items and one brand."""
    g = dgl.heterograph(
        {
            ("user", "buys", "item"): ([0, 1, 1], [0, 0, 1]),
            ("user", "follows", "user"): ([0, 1], [1, 2]),
            ("brand", "makes", "item"): ([0], [1]),
        },
        idtype=idtype,
    )
    g.ndata["x"] = {
        "user": torch.tensor([1.0, 2.0, 4.0]),
        "item": torch.tensor([10.0, 20.0]),
        "brand": torch.tensor([100.0]),
    }
    return g


@pytest.fixture
def random_graph(idtype):
    """Makes multigraphs with loops, the node feature x and the edge feature w."""

    def make(num_nodes, num_edges):
        ends = torch.randint(max(num_nodes, 1), (2, num_edges), dtype=idtype)
        g = dgl.graph((ends[0], ends[1]), num_nodes=num_nodes)
        g.ndata["x"], g.edata["w"] = torch.randn(num_nodes, 3), torch.randn(num_edges, 3)
        return g

    return make


@pytest.fixture
def assert_same_graph():
    def check(got, want):
        assert (got.ntypes, got.canonical_etypes) == (want.ntypes, want.canonical_etypes)
        assert (got.is_block, got.idtype) == (want.is_block, want.idtype)
        assert got._graph.node_counts == want._graph.node_counts
        for etype in want.canonical_etypes:
            torch.testing.assert_close(got.edges(etype=etype), want.edges(etype=etype))
        for view in ("srcdata", "dstdata", "edata"):
            torch.testing.assert_close(
                dict(getattr(got, view)), dict(getattr(want, view)), rtol=0, atol=0
            )

    return check
