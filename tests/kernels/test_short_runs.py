"""SpMM on short vectors for each of many channels, which it transposes first."""

import pytest
import torch

import dgl
from fusion_cases import EDGES, NODES, drawn, small_graph, with_derivatives


@pytest.mark.parametrize("run", [(3,), (3, 3), (1, 2)])
@pytest.mark.parametrize("combine", ["mul", "sub"])
def test_it_matches_indexing(run, combine):
    g = small_graph()
    src, dst = g.edges()
    x, weights = inputs = drawn(NODES, 33, *run), drawn(EDGES, 33, *[1] * len(run), seed=1)
    found = dgl.ops.gspmm(g, combine, "sum", x, weights)
    expected = torch.zeros_like(x).index_add(0, dst, getattr(torch, combine)(x[src], weights))
    assert found.is_contiguous()
    torch.testing.assert_close(
        with_derivatives([found], inputs), with_derivatives([expected], inputs)
    )
