"""The small modules against their formulas."""

from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

import dgl
import module_cases as cases
from dgl import nn


def test_sequential_passes_tuples_on_and_takes_a_graph_for_each_module():
    class Step(torch.nn.Module):
        def forward(self, g, a, b):
            return b, a + g.num_nodes()

    model, small, large = nn.Sequential(Step(), Step()), cases.paths([1]), cases.paths([5])
    assert model(small, 10, 20) == (11, 21)
    assert model([small, large], 10, 20) == (11, 25)


def test_weight_basis():
    layer = nn.WeightBasis((2, 3), 2, 5)
    assert_close(layer(), torch.einsum("ob,bij->oij", layer.w_comp, layer.weight))


def test_ids_stand_for_one_hot_rows():
    ids, index, matrices = torch.tensor([2, 0, 1]), torch.tensor([3, 1, 1]), torch.randn(4, 3, 2)
    rows = torch.eye(3)[ids]
    for left in (ids, rows):
        assert_close(nn.matmul_maybe_select(left, matrices[0]), rows @ matrices[0])
        expected = (rows[:, None] @ matrices[index])[:, 0]
        assert_close(nn.bmm_maybe_select(left, matrices, index), expected)


def test_jumping_knowledge():
    ((a, b, c),) = cases.layers([5])
    assert_close(nn.JumpingKnowledge()([a, b]), torch.cat([a, b], 1))
    assert_close(nn.JumpingKnowledge("max")([a, b]), a.maximum(b))
    layer, of_node = nn.JumpingKnowledge("lstm", 4, 3), torch.stack([a[1], b[1], c[1]])
    weights = layer.att(layer.lstm(of_node)[0])[:, 0].softmax(0)
    assert_close(layer([a, b, c])[1], weights @ of_node)


@pytest.mark.parametrize("name", [name for name in cases.CASES if "Propagation-classes" in name])
def test_label_propagation(name):
    layer, g = cases.CASES[name][0](), dgl.rand_graph(8, 20)
    known = torch.arange(8) % 2 == 0
    labels = torch.where(known, torch.arange(8) % 3, -1)
    matrix = torch.zeros(8, 8).index_put_(g.edges()[::-1], torch.ones(20), accumulate=True)
    ins, outs = matrix.sum(1, keepdim=True).clamp(min=1), matrix.sum(0).clamp(min=1)
    matrix /= (ins * outs).sqrt() if layer.norm_type == "sym" else ins
    y = start = torch.eye(3)[labels] * known[:, None]
    for _ in range(layer.k):
        y = (layer.alpha * matrix @ y + (1 - layer.alpha) * start).clamp(0, 1)
        if layer.normalize:
            y = (y / y.sum(1, keepdim=True)).nan_to_num()
        if layer.reset:
            y[known] = start[known]
    assert_close(layer(g, labels, known), y)
    assert_close(layer(g, labels[:, None], known.nonzero()[:, 0]), y)


def test_label_propagation_refuses_a_block():
    with pytest.raises(dgl.DGLError, match="number of destination nodes is 1"):
        nn.LabelPropagation(2, 0.5)(dgl.create_block(([0, 1], [0, 0])), torch.arange(2))


@pytest.mark.parametrize(
    ("config", "held", "device"),
    [
        ("cuda:nccl", "cpu", "cuda"),
        ("cuda:nccl,cpu:gloo", "cpu", "cpu"),
        ("cuda:nccl,cpu:gloo", "cuda:1", "cuda:1"),
        ("cuda:gloo,cpu:gloo", "cuda:1", "cpu"),
    ],
)
def test_embeddings_travel_from_a_device_that_the_group_serves(monkeypatch, config, held, device):
    monkeypatch.setattr(torch.distributed, "get_backend_config", lambda: config)
    table = SimpleNamespace(device=torch.device(held))
    assert dgl.cuda.replicas._wire_device(table) == torch.device(device)
