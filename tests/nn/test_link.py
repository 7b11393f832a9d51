"""Link scorers against their formulas."""

import pytest
import torch
from torch.testing import assert_close

from dgl import nn
from module_cases import pairs, triples


@pytest.mark.parametrize(
    ("op", "reference"),
    [
        ("dot", lambda a, b: (a @ b)[None]),
        ("cos", lambda a, b: (a @ b / a.norm() / b.norm())[None]),
        ("ele", lambda a, b: a * b),
        ("cat", lambda a, b: torch.cat([a, b])),
    ],
)
def test_edge_predictor(op, reference):
    src, dst = pairs([3])
    expected, mapped = torch.stack(list(map(reference, src, dst))), nn.EdgePredictor(op, 4, 2)
    assert_close(nn.EdgePredictor(op)(src, dst), expected)
    assert_close(mapped(src, dst), expected @ mapped.linear.weight.T)


@pytest.mark.parametrize("p", [1, 2])
def test_translations(p):
    head, tail, rels = triples([5])
    plain, projected = nn.TransE(3, 4, p), nn.TransR(3, 2, 4, p)
    assert_close(plain(head, tail, rels), -(head + plain.rel_emb(rels) - tail).norm(p, 1))
    matrices = projected.rel_project(rels).view(5, 4, 2)
    h, t = ((x[:, None] @ matrices)[:, 0] for x in (head, tail))
    assert_close(projected(head, tail, rels), -(h + projected.rel_emb(rels) - t).norm(p, 1))


def test_factories_pass_their_settings_on():
    x = torch.tensor([[0.0, 0], [1, 1], [5, 5], [5, 8]])
    assert nn.KNNGraph(1)(x, exclude_self=True).adj().to_dense().argmax(0).tolist() == [1, 0, 3, 2]
    segmented = nn.SegmentedKNNGraph(1)(x[[0, 2, 1, 3]], [2, 2], exclude_self=True)
    assert segmented.adj().to_dense().argmax(0).tolist() == [1, 0, 3, 2]
    g, lengths = nn.RadiusGraph(2.5, p=1, self_loop=True)(x, get_distances=True)
    assert (g.num_edges(), lengths.sum()) == (6, 4)


def test_transr_scores_one_pair_under_every_relation():
    scorer, (head, tail), rels = nn.TransR(3, 2, 4), torch.randn(2, 1, 4), torch.arange(3)
    assert_close(scorer(head, tail, rels), torch.cat([scorer(head, tail, r) for r in rels]))
