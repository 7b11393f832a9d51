import pytest
import torch
from torch.testing import assert_close as close

import dgl
from dgl import ops


def test_huge_and_masked_scores(g):
    scores = torch.tensor([-3e30, -torch.inf, 5e4, 5e4, -8.0], device=g.device)
    close(ops.edge_softmax(g, scores).cpu(), torch.tensor([1.0, 0.0, 0.5, 0.5, 1.0]))


def test_small_weights_are_accurate_relative_to_their_size(backend):
    for dtype, least in ((torch.float32, -80), (torch.float64, -700)):
        scores = torch.linspace(least, 0, 1001, dtype=dtype)
        got = ops.segment_softmax([2], torch.stack([scores, scores * 0]).to(backend))[0]
        close(got.cpu(), scores.sigmoid(), rtol=8 * torch.finfo(dtype).eps, atol=0)


def test_chosen_edges_alone(g):
    scores = torch.tensor([0.0, 1.0, 1.0], device=g.device)
    close(ops.edge_softmax(g, scores, eids=[1, 3, 2]).cpu(), torch.tensor([1.0, 0.5, 0.5]))


def test_relations_into_one_node_type_are_normalised_together():
    g = dgl.heterograph(
        {
            ("a", "x", "b"): ([0, 1], [0, 1]),
            ("b", "y", "b"): ([1], [0]),
            ("b", "z", "a"): ([0], [0]),
        }
    )
    got = ops.edge_softmax(g, {"x": torch.zeros(2), "y": torch.zeros(1), "z": torch.ones(1)})
    assert {etype[1]: weights.tolist() for etype, weights in got.items()} == {
        "x": [0.5, 1.0],
        "y": [0.5],
        "z": [1.0],
    }


def test_a_relation_that_does_not_exist_is_refused():
    g, wrong = dgl.heterograph({("a", "r", "b"): ([0, 1], [0, 0])}), ("b", "r", "a")
    for logits, eids in (({"r": torch.ones(2)}, {wrong: [0]}), ({wrong: torch.ones(2)}, {})):
        with pytest.raises(dgl.DGLError, match="'b', 'r', 'a'"):
            dgl.ops.edge_softmax(g, logits, eids)
