"""The closed forms and the exam of `--task link`, against plain formulas."""

import networkx
import pytest
import torch
from torch.testing import assert_close

from edgewise.cli.links import spectrum
from edgewise.cli.links.edge_clues import ShapeClues
from edgewise.cli.links.pairs import Links
from edgewise.cli.links.paths import PathScorer
from edgewise.cli.links.ranking import Exam
from edgewise.cli.links.spectrum import Ease, Spectrum


def bipartite(shape):
    torch.manual_seed(0)
    x = (torch.rand(shape) < 0.3).float()
    return x, Links(*x.nonzero().T.contiguous(), *shape, bipartite=True)


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
@pytest.mark.parametrize("exact_up_to", [100, 0])
def test_ease_is_stecks_closed_form(shape, exact_up_to, monkeypatch):
    monkeypatch.setattr(spectrum, "_EXACT_UP_TO", exact_up_to)
    x, links = bipartite(shape)
    penalty = 2 * x.sum(0).square().sum() / x.sum()
    inverse = torch.linalg.inv(x.T @ x + penalty * torch.eye(shape[1]))
    expected = x @ (torch.eye(shape[1]) - inverse / inverse.diagonal())
    found = Ease(Spectrum(links), ridge=2)(x.T).T
    assert_close(found[x == 0], expected[x == 0])


def test_paths_are_adamic_adar():
    nx_graph = networkx.karate_club_graph()
    scores = PathScorer(Links(*torch.tensor([*nx_graph.edges]).T, 34, 34))(torch.arange(34)).exp()
    for u, v, expected in networkx.adamic_adar_index(nx_graph):
        assert scores[u, v].item() == pytest.approx(expected, abs=1e-5)


def test_the_exam_filters_known_and_other_right_answers():
    def links(src, dst):
        return Links(torch.tensor(src), torch.tensor(dst), 2, 6, bipartite=True)

    listed = torch.tensor([True] * 5 + [False])
    exam = Exam(links([0, 0, 1], [1, 3, 5]), links([0], [0]), listed, k=2, work=1e6)
    found = exam(lambda questions: -torch.arange(6.0).repeat(len(questions), 1))
    # Node 1 is first, 3 is behind 2 alone, and no model could know of 5.
    assert found["mrr"] == pytest.approx((1 + 1 / 2 + 0) / 3)
    assert found["recall_at_2"] == pytest.approx((1 / 2 + 0) / 2)
    assert found["auc"] == pytest.approx((1 + 1 / 2 + 1 / 2) / 3)


@pytest.mark.parametrize("is_bipartite", [False, True])
def test_an_edge_is_no_clue_to_itself(is_bipartite):
    src, dst = torch.tensor([[0, 0, 1, 1, 2, 3], [1, 2, 2, 3, 3, 0]])
    links = Links(src, dst, 4, 4, is_bipartite)
    assert_close(ShapeClues(links)(links[:1]), ShapeClues(links[1:])(links[:1]))
