"""Farthest points, and matchings that do not depend on chance."""

import numpy as np
import pytest
import torch

import dgl
from dgl.geometry import farthest_point_sampler, neighbor_matching


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("start", [None, 0, 4])
@pytest.mark.parametrize("shape", [(1, 5, 2), (4, 100, 3), (2, 333, 20)], ids=str)
def test_farthest_point_sampler(original, shape, start, dtype):
    points = torch.from_numpy(np.random.default_rng(0).random(shape)).to(dtype)
    for pos in (points, (points * 3).round()):
        original.agrees(farthest_point_sampler(pos, shape[1] // 2, start))


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("relabel", [False, True])
def test_neighbor_matching(original, idtype, relabel):
    # A ring whose every other edge is heavy, and a node on its own.
    ring = torch.tensor([3, 0, 5, 1, 4, 2])
    g = dgl.add_reverse_edges(dgl.graph((ring, ring.roll(1)), num_nodes=7).astype(idtype))
    g.edata["w"] = torch.tensor([2.0, 1.0] * 6)
    by_source = dgl.reorder_graph(g)  # the order in which DGL reads the weights
    original.agrees(neighbor_matching(by_source, by_source.edata["w"], relabel))
    original.agrees(neighbor_matching(dgl.edge_subgraph(g, [0, 6, 2, 8]), None, relabel))
