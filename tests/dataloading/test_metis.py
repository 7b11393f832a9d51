import sys

import pytest
import torch

import dgl


def grid(side=20):
    ids = torch.arange(side * side).view(side, side)
    src = torch.cat([ids[:-1].flatten(), ids[:, :-1].flatten(), ids[0], ids[0, :-1]])
    dst = torch.cat([ids[1:].flatten(), ids[:, 1:].flatten(), ids[0], ids[0, 1:]])
    return dgl.graph((src, dst))  # directed, with self-loops and repeated edges


def cut(g, parts):
    src, dst = g.edges()
    return (parts[src] != parts[dst]).float().mean()


@pytest.mark.parametrize("options", [{}, {"mode": "recursive"}, {"objtype": "vol"}])
def test_parts_are_even_and_cut_few_edges(options):
    g = grid().int()
    parts = dgl.metis_partition_assignment(g, 4, **options)
    assert parts.dtype == torch.int64
    assert len(parts.bincount()) == 4
    assert parts.bincount().max() <= 105
    assert cut(g, parts) < 0.1


def test_types_are_spread_evenly():
    g = grid()
    trains = torch.arange(400) < 80
    parts = dgl.metis_partition_assignment(g, 4, balance_ntypes=trains)
    assert parts[trains].bincount().tolist() == [20] * 4
    assert parts[~trains].bincount().max() <= 82
    assert cut(g, parts) < 0.4  # a random division cuts 0.75


def test_edges_are_spread_evenly():
    g = grid()
    g.add_edges(torch.arange(50).repeat(10), torch.arange(50).repeat(10))
    parts = dgl.metis_partition_assignment(g, 4, balance_edges=True)
    loads = parts.bincount(g.in_degrees())
    assert loads.max() < 1.1 * loads.mean()


def test_graphs_without_edges_and_single_parts():
    g = dgl.graph(([], []), num_nodes=8)
    assert dgl.metis_partition_assignment(g, 2, mode="recursive").bincount().tolist() == [4, 4]
    assert dgl.metis_partition_assignment(g, 1).tolist() == [0] * 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 0}, "k must be"),
        ({"k": 401}, "k must be"),
        ({"k": 2, "mode": "best"}, "mode"),
        ({"k": 2, "mode": "recursive", "objtype": "vol"}, "k-way"),
        ({"k": 2, "balance_ntypes": [0, 1]}, "length"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        dgl.metis_partition_assignment(grid(), **options)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(dgl.DGLError, match="pip install pymetis"):
        dgl.metis_partition_assignment(grid(), 2)
