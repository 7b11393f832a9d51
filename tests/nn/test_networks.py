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
