"""LightGCN and its loss against their formulas."""

import pytest
import torch
from torch.testing import assert_close

import dgl
from dgl import nn


@pytest.mark.parametrize("layers", [0, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_lightgcn_is_a_mean_of_powers(layers, weighted):
    torch.manual_seed(0)
    g = dgl.to_bidirected(dgl.graph(([0, 0, 1, 2], [3, 4, 4, 5]), num_nodes=7))
    weight = torch.rand(g.num_edges()) + 0.5 if weighted else None
    a = torch.zeros(7, 7)
    a[g.edges()[::-1]] = weight if weighted else 1.0
    s = (a / (a.sum(1, keepdim=True) * a.sum(0)).sqrt()).nan_to_num()
    model = nn.LightGCN(7, 4, layers)
    x = model.embedding.weight
    expected = sum(s.matrix_power(i) @ x for i in range(layers + 1)) / (layers + 1)
    h = model(g, weight)
    assert_close(h, expected)
    assert_close(*(torch.autograd.grad(out.square().sum(), x) for out in (h, expected)))


def test_lightgcn_refuses_another_graph():
    with pytest.raises(dgl.DGLError, match="made for 3 nodes, but the graph has 2"):
        nn.LightGCN(3, 4, 1)(dgl.graph(([0], [1])))
    with pytest.raises(dgl.DGLError, match="LightGCN"):
        nn.LightGCN(4, 4, 1)(dgl.heterograph({("user", "saw", "film"): ([1], [1])}))


@pytest.mark.parametrize("shape", [(5,), (5, 5)])
def test_bpr_loss(shape):
    torch.manual_seed(0)
    positives, negatives, parameters = torch.randn(5), torch.randn(shape), torch.randn(15, 3)
    terms = [-(p - n).sigmoid().log().mean() for p, n in zip(positives, negatives, strict=True)]
    expected = (sum(terms) + 0.1 * parameters.norm() ** 2) / 5
    assert_close(nn.BPRLoss(0.1)(positives, negatives, parameters), expected)


def test_bpr_loss_is_finite_for_large_margins():
    assert nn.BPRLoss()(torch.tensor([-500.0]), torch.tensor([500.0])) == 1000


def test_bpr_loss_refuses_what_would_broadcast_or_be_ignored():
    with pytest.raises(dgl.DGLError, match="shape"):
        nn.BPRLoss()(torch.ones(3, 1), torch.ones(3))
    with pytest.raises(dgl.DGLError, match="parameters"):
        nn.BPRLoss(0.1)(torch.ones(3), torch.ones(3))
