"""HeteroGraphConv gives the same for its mean SAGEConvs at once as when it calls each of them."""

import itertools
from unittest import mock

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import dgl
from dgl.nn import HeteroGraphConv, SAGEConv
from edgewise._kernels.backend import core

SIZES, WIDTHS = {"a": 9, "b": 6, "c": 2}, {"a": 16, "b": 3, "c": 8}
ETYPES = [("a", "aa", "a"), ("a", "aa2", "a"), ("b", "ba", "a"), ("a", "ab", "b"), ("b", "bc", "c")]


@pytest.fixture(autouse=True, params=[False, True], ids=["steps", "one call"])
def _passes(request, monkeypatch):
    monkeypatch.setattr(core, "suits_mean_layer", lambda rows, *sizes: request.param and rows > 0)
    orders = itertools.cycle([True, True, False])
    monkeypatch.setattr(core, "maps_before_sum", lambda *sizes: next(orders))


def example(kind="block", aggregate="sum"):
    counts = [20, 5, 7, 12, 0]
    edges = {
        etype: tuple(torch.randint(SIZES[end], (count,)) for end in etype[::2])
        for etype, count in zip(ETYPES, counts, strict=True)
    }
    g = dgl.heterograph(edges, SIZES)
    if kind != "graph":
        seeds = {"a": [3, 1, 4], "b": [0, 5]}
        g = dgl.dataloading.NeighborSampler([3]).sample_blocks(g, seeds)[2][0]
    layers = {
        name: SAGEConv((WIDTHS[u], WIDTHS[v]), 8, "mean", bias=name != "aa")
        for u, name, v in ETYPES
    }
    x = {t: torch.randn(g.num_src_nodes(t), WIDTHS[t]).double().requires_grad_() for t in SIZES}
    return HeteroGraphConv(layers, aggregate).double(), g, x


def each_alone(model, g, x):
    with mock.patch.object(SAGEConv, "_mean_term", return_value=None):
        return model(g, x)


def is_at_once(model, g, x):
    return "MeanLayer" in type(model(g, x)["a"].grad_fn).__name__


@pytest.mark.parametrize("aggregate", ["sum", "mean"])
@pytest.mark.parametrize("kind", ["graph", "block", "pair"])
def test_results_and_two_orders_of_derivatives(kind, aggregate):
    model, g, x = example(kind, aggregate)
    leaves, found = [*x.values(), *model.parameters()], []
    inputs = (x, {t: x[t][: g.num_dst_nodes(t)].sin() for t in x}) if kind == "pair" else x
    assert aggregate == "mean" or is_at_once(model, g, inputs)
    for out in (model(g, inputs), each_alone(model, g, inputs)):
        loss = sum(y.mul_(2).sin().sum() for y in out.values())
        plain = torch.autograd.grad(loss, leaves, retain_graph=True)
        first = torch.autograd.grad(loss, leaves, create_graph=True)
        penalty = sum(each.square().sum() for each in first)
        second = torch.autograd.grad(penalty, leaves, retain_graph=True, materialize_grads=True)
        found.append((list(out.items()), plain, first, second))
    assert [name for name, _ in found[0][0]] == [name for name, _ in found[1][0]]
    assert_close(*[(dict(out), *derivatives) for out, *derivatives in found])


def test_each_type_has_its_own_history_and_each_weight_its_own_gradient():
    model, g, x = example()
    out = model(g, x)
    out["a"].sum().backward()
    assert model.mods["ab"].fc_self.weight.grad is None
    out["b"].sum().backward()
    grads = [each.grad for each in model.parameters() if each.grad is not None]
    assert len({each.data_ptr() for each in grads}) == len(grads) == 11


def test_hooks_activations_and_dropout_run():
    model, g, x = example()
    for name, part in model.mods["ba"].named_modules():
        seen = []
        with part.register_forward_hook(lambda *_, seen=seen: seen.append(None)):
            model(g, x)
        assert seen, name
    for name, part in [
        ("activation", nn.Tanh()),
        ("norm", nn.Tanh()),
        ("feat_drop", nn.Dropout(1)),
    ]:
        model, g, x = example()
        setattr(model.mods["ba"], name, part)
        assert_close(model(g, x), each_alone(model, g, x))


def test_inputs_that_are_strided_missing_or_followed_to_a_dropout(monkeypatch):
    monkeypatch.setattr("edgewise.fusion.switch.LEAST_ELEMENTS_BEFORE_DROPOUT", 0)
    model, g, x = example("graph")
    for inputs in ({t: rows.T.contiguous().T for t, rows in x.items()}, {"a": x["a"]}):
        assert is_at_once(model, g, inputs)
        assert_close(model(g, inputs), each_alone(model, g, inputs))
    second = HeteroGraphConv({name: SAGEConv(8, 2, "mean") for name in g.etypes}).double()
    hidden = {t: rows.relu() for t, rows in model(g, x).items()}
    assert type(hidden["a"]) is not torch.Tensor
    assert is_at_once(second, g, hidden)


def test_wrong_inputs_get_the_layers_own_errors():
    model, g, x = example("graph")
    with pytest.raises(dgl.DGLError, match="SAGEConv: the source node feature has 8 rows"):
        model(g, x | {"a": x["a"][1:]})
    with pytest.raises(dgl.DGLError, match="SAGEConv: the destination node feature has 4 rows"):
        model(g, x | {"c": x["c"].repeat(2, 1)})
    with pytest.raises(dgl.DGLError, match="SAGEConv: the layer takes 3 features"):
        model(g, x | {"b": x["b"][:, 1:]})
    with pytest.raises(dgl.DGLError, match=r"SAGEConv: .* must be a torch tensor"):
        model(g, x | {"b": x["b"].tolist()})


def test_forward_mode_and_checkpoints():
    model, g, x = example()

    def run(a):
        return model(g, x | {"a": a})["a"]

    def recomputed(a):
        return checkpoint(run, a, use_reentrant=False)

    assert torch.autograd.gradcheck(run, x["a"], check_forward_ad=True, fast_mode=True)
    with mock.patch.object(core, "maps_before_sum", return_value=False):
        assert torch.autograd.gradcheck(recomputed, x["a"], fast_mode=True)


@pytest.mark.parametrize("learns_inputs", [False, True])
def test_relations_on_a_thread_each_change_no_bit(learns_inputs):
    """At this size, the gradients of several relations are worked out side by side."""
    sizes = {"a": 700, "b": 300, "c": 900}
    edges = {e: tuple(torch.randint(sizes[end], (4000,)) for end in e[::2]) for e in ETYPES}
    model = HeteroGraphConv({name: SAGEConv(32, 32, "mean") for _, name, _ in ETYPES[:3]})
    x = {t: torch.randn(count, 32, requires_grad=learns_inputs) for t, count in sizes.items()}
    leaves = [*model.parameters(), *[x["a"], x["b"]] * learns_inputs]
    grad, found = torch.randn(sizes["a"], 32), []
    for threads in (1, 2, 5):
        torch.set_num_threads(threads)
        out = model(dgl.heterograph({e: edges[e] for e in ETYPES[:3]}), x)["a"]
        found.append(torch.autograd.grad(out, leaves, grad))
    assert_close(found[1:], [found[0]] * 2, atol=0, rtol=0)
