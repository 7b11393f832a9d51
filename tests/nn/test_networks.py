"""The networks that layers are given, which our kernels may run part by part."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import dgl
from edgewise._kernels.backend import core
from edgewise.nn._networks import apply_network

ROWS, SIZE = 300, 128


@pytest.fixture(autouse=True)
def _on_every_processor(monkeypatch):
    monkeypatch.setattr(core, "suits_linear", lambda *sizes: True)


class Pair(nn.Module):
    def forward(self, x):
        return x, 2 * x


class Difference(nn.Module):
    def forward(self, pair):
        return pair[1] - pair[0]


def stack():
    inner = nn.Sequential(nn.Linear(SIZE, SIZE), nn.BatchNorm1d(SIZE), nn.Tanh())
    middle = nn.Dropout(0.3), Pair(), nn.Identity(), Difference(), nn.ELU(inplace=True)
    return nn.Sequential(inner, *middle, nn.Linear(SIZE, SIZE)).double()


def features():
    return torch.randn(ROWS, SIZE, dtype=torch.float64, requires_grad=True)


def results(function, network, x):
    torch.manual_seed(0)
    out = function(x)
    return out, torch.autograd.grad(out.square().sum(), [x, *network.parameters()])


@pytest.mark.parametrize("recomputes", [False, True])
def test_a_stack_gives_the_same_values_and_gradients(recomputes):
    network, x = stack(), features()

    def ours(x):
        if recomputes:
            return checkpoint(apply_network, network, x, use_reentrant=False)
        return apply_network(network, x)

    assert "_Linear" in ours(x).grad_fn.name()
    assert_close(results(ours, network, x), results(network, network, x))


@pytest.mark.parametrize("name", ["", "0", "0.0", "1", "6"])
def test_every_hook_runs(name):
    network, calls = stack(), []
    network.get_submodule(name).register_forward_hook(lambda *_: calls.append(name))
    apply_network(network, features())
    assert calls == [name]


def test_a_subclass_keeps_its_own_forward():
    class Residual(nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    network, x = Residual(nn.Linear(SIZE, SIZE)).double(), features()
    assert_close(apply_network(network, x), network(x))


def test_gin_runs_its_network_so():
    network, g, x = stack().eval(), dgl.rand_graph(ROWS, 2 * ROWS), features()
    out = dgl.nn.GINConv(network).double().eval()(g, x)
    assert "_Linear" in out.grad_fn.name()
    assert_close(out, network(x + dgl.ops.copy_u_sum(g, x)))


def run_of_layers():
    first = nn.Linear(SIZE, 40), nn.SiLU(), nn.Linear(40, 24, bias=False), nn.LeakyReLU(0.3)
    return nn.Sequential(*first, nn.ReLU(), nn.Linear(24, 9), nn.ReLU(inplace=True)).double()


def test_linear_maps_and_activations_run_as_one():
    network, x = run_of_layers(), features()
    assert "_Perceptron" in apply_network(network, x).grad_fn.name()
    assert_close(
        results(lambda x: apply_network(network, x), network, x), results(network, network, x)
    )


@pytest.mark.parametrize("name", "0123456")
def test_a_hook_inside_such_a_run_changes_the_result(name):
    network, x = run_of_layers(), features()
    network.get_submodule(name).register_forward_hook(lambda module, given, out: out + 1)
    assert_close(apply_network(network, x), network(x))


def test_autocast_and_other_types_are_left_to_torch():
    network, x = run_of_layers().float(), features().float()
    with torch.autocast("cpu"):
        assert_close(apply_network(network, x), network(x), rtol=0, atol=0)
    network, x = network.bfloat16(), x.bfloat16()
    assert_close(apply_network(network, x), network(x), rtol=0, atol=0)


def test_the_input_of_a_frozen_network_may_be_overwritten():
    network, x = run_of_layers().requires_grad_(False), features()
    given = x.clone()
    out = apply_network(network, given)
    given.zero_()
    assert_close(*(torch.autograd.grad(each.sum(), x) for each in (out, network(x))))
