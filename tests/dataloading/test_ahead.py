"""A loader that samples several minibatches in a row gives those that it would one at a time."""

import functools

import pytest
import torch

import dgl
from dgl.dataloading import DataLoader, NeighborSampler, as_edge_prediction_sampler
from dgl.dataloading.negative_sampler import GlobalUniform, Uniform
from edgewise.dataloading import ahead, loader
from loader_cases import plain


def links(negatives=Uniform, **options):
    reverse = torch.arange(800).roll(400)
    return as_edge_prediction_sampler(
        NeighborSampler([3, 2], **options), "reverse_id", reverse, negative_sampler=negatives(2)
    )


def epoch(g, sampler, change=lambda *_: None, at=(3,)):
    torch.manual_seed(0)
    g, seen = g.clone(), []
    for step, batch in enumerate(
        DataLoader(g, torch.arange(60), sampler, batch_size=2, shuffle=True)
    ):
        seen.append((plain(batch), torch.rand(()).item()))
        if step in at:
            change(g, sampler)
    return seen


@pytest.fixture
def made(monkeypatch):
    """The numbers of the minibatches that have been sampled."""
    numbers, serving = [], loader.serving
    monkeypatch.setattr(loader, "serving", lambda t: numbers.append(t.number) or serving(t))
    return numbers


CHANGES = {
    "nothing": lambda g, s: None,
    "a new feature": lambda g, s: g.ndata.update(z=torch.ones(60)),
    "a replaced feature": lambda g, s: g.edata.update(w=g.edata["w"] + 1),
    "a removed feature": lambda g, s: g.ndata.pop("y", None),
    "a write": lambda g, s: g.ndata.update(x=g.ndata["x"]) or g.ndata["x"].data.neg_(),
    "nodes": lambda g, s: g.add_nodes(40),
    "a fan-out": lambda g, s: s.sampler.fanouts.__setitem__(0, 1),
    "an option": lambda g, s: setattr(s.sampler, "replace", True),
    "weights": lambda g, s: setattr(s.sampler, "prob", "w"),
    "the reverses": lambda g, s: s.reverse_eids.copy_(s.reverse_eids.flip(0)),
    "the negatives": lambda g, s: setattr(s.negative_sampler, "k", 1),
    "a method": lambda g, s: setattr(s, "sample", lambda g, ids: [ids]),
}


@pytest.mark.parametrize("at", [(0,), (3,), (16,), range(30)], ids=str)
@pytest.mark.parametrize("name", CHANGES)
def test_the_next_minibatch_follows_a_change(g, name, at, monkeypatch, made):
    def run():
        g.ndata["x"] = torch.arange(60.0)
        return epoch(g, links(), CHANGES[name], at)

    got = run()
    assert len(made) < 30 + 16
    monkeypatch.setattr(loader, "may_sample_ahead", lambda *_: False)
    assert got == run()


@pytest.mark.parametrize("negatives", [Uniform, GlobalUniform])
def test_it_works_ahead_from_the_second_minibatch(g, negatives, made):
    batches = iter(DataLoader(g, torch.arange(60), links(negatives), batch_size=2))
    next(batches)
    assert made == [0]
    next(batches)
    assert made == list(range(17))
    assert len(list(batches)) == 28
    assert made == list(range(30))


@pytest.mark.parametrize("sampler", [NeighborSampler([-1, -1]), links(lambda k: Uniform(200))])
def test_large_minibatches_come_one_at_a_time(g, sampler, made, monkeypatch):
    monkeypatch.setattr(ahead, "_MOST_NODES_AND_EDGES", 1000)
    for step, _ in enumerate(DataLoader(g, torch.arange(60), sampler, batch_size=6)):
        assert made[-1] == step


class Own(NeighborSampler):
    pass


@pytest.mark.parametrize(
    "sampler", [Own([2]), links(prob="w"), links(lambda k: lambda g, ids: g.find_edges(ids))]
)
def test_a_sampler_that_may_read_anything_runs_once_in_each_step(g, sampler, made):
    for step, _ in enumerate(DataLoader(g, torch.arange(8), sampler, batch_size=2)):
        assert made[-1] == step


def test_so_does_one_whose_class_was_patched(g, made, monkeypatch):
    original = NeighborSampler.sample_blocks
    wrapper = functools.wraps(original)(lambda *args, **kwargs: original(*args, **kwargs))
    monkeypatch.setattr(NeighborSampler, "sample_blocks", wrapper)
    for step, _ in enumerate(DataLoader(g, torch.arange(8), NeighborSampler([2]), batch_size=2)):
        assert made[-1] == step


def test_an_error_comes_in_its_turn(g):
    seen = []
    with pytest.raises(dgl.DGLError, match="id 60"):
        for _, seeds, _ in DataLoader(g, [0, 1, 2, 60, 4], NeighborSampler([2])):
            seen.append(int(seeds))
    assert seen == [0, 1, 2]


def test_a_minibatch_is_made_in_the_mode_that_asks_for_it(g):
    batches = iter(DataLoader(g, torch.arange(8), NeighborSampler([2])))
    with torch.inference_mode():
        next(batches), next(batches)
    assert not next(batches)[0].is_inference()
