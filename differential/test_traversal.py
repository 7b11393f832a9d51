"""Searches, and message passing in their order."""

import numpy as np
import pytest
import torch

import dgl
import dgl.function as fn

pytestmark = [
    pytest.mark.parametrize("idtype", [torch.int32, torch.int64], ids=str),
    pytest.mark.parametrize("reverse", [False, True]),
    pytest.mark.parametrize("size", [(8, 30), (60, 90), (500, 2000), (6, 0)], ids=str),
]


def make(size, idtype, acyclic=False):
    rng, (n, m) = np.random.default_rng(0), size
    ends = rng.integers(n, size=(2, m))
    if acyclic:
        ends = rng.permutation(n)[np.sort(ends[:, ends[0] != ends[1]], 0)]
    g = dgl.graph(tuple(torch.from_numpy(ends)), num_nodes=n).astype(idtype)
    g.ndata["x"] = torch.from_numpy(rng.random((n, 2)))
    return g


@pytest.mark.parametrize("source", [3, [5, 0, 5, 2]], ids=str)
def test_generators(original, size, idtype, reverse, source):
    g = make(size, idtype)
    for search in (dgl.bfs_nodes_generator, dgl.bfs_edges_generator, dgl.dfs_edges_generator):
        original.agrees(search(g, source, reverse))
    for back, nontree in ((False, False), (True, False), (False, True), (True, True)):
        original.agrees(dgl.dfs_labeled_edges_generator(g, source, reverse, back, nontree))


def test_topological_order(original, size, idtype, reverse):
    original.agrees(dgl.topological_nodes_generator(make(size, idtype, acyclic=True), reverse))


def test_propagation(original, size, idtype, reverse):
    funcs = fn.copy_u("x", "m"), fn.mean("m", "y")

    def apply(nodes):
        return {"x": nodes.data["x"] + nodes.data.get("y", 0)}

    for propagate in (
        lambda g: dgl.prop_nodes_topo(g, *funcs, reverse, apply),
        lambda g: dgl.prop_nodes_bfs(g, [0, 1], *funcs, reverse, apply),
        lambda g: dgl.prop_edges_dfs(g, 0, *funcs, reverse, True, True, apply),
        lambda g: dgl.prop_nodes(g, [[1, 2], [3]], *funcs, apply),
        lambda g: dgl.prop_edges(g, dgl.bfs_edges_generator(g, [0, 1], reverse), *funcs, apply),
    ):
        g = make(size, idtype, acyclic=True)
        propagate(g)
        original.agrees(g.ndata["x"])
