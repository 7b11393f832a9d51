"""SAGEConv's mean as one node of autograd gives what its parts give."""

import itertools

import pytest
import torch
from torch.testing import assert_close as close

import dgl
from edgewise._kernels.backend import core
from edgewise._kernels.mean_layer import MeanTerm, mean_layer
from edgewise.ops.arguments import relation_of

SRC, DST = 7, 4


@pytest.fixture(autouse=True, params=["torch", "kernel", "one call"])
def _products(request, monkeypatch):
    monkeypatch.setattr(core, "suits_linear", lambda *sizes: request.param != "torch")
    monkeypatch.setattr(core, "suits_mean_layer", lambda *sizes: request.param == "one call")


@pytest.fixture(params=[False, True], ids=["mean first", "map first"])
def _either_order(request, monkeypatch):
    monkeypatch.setattr(core, "maps_before_sum", lambda *sizes: request.param)


def block():
    return dgl.create_block(([0, 5, 5, 6, 2, 1], [0, 0, 0, 1, 1, 3]), SRC, DST)


def operands(is_paired):
    """(src, others, own, bias), and dst if it is a tensor of its own."""
    shapes = [(SRC, 3), (2, 3), (2, 5 if is_paired else 3), (2,), *[(DST, 5)] * is_paired]
    return [torch.randn(shape, dtype=torch.float64) for shape in shapes]


def by_parts(src, others, own, bias, dst=None):
    rows = src[:DST] if dst is None else dst
    return dgl.ops.copy_u_mean(block(), src) @ others.T + rows @ own.T + bias


def at_once(src, others, own, bias, dst=None):
    term = MeanTerm(relation_of(block(), ""), src, others, own, bias)
    return mean_layer([term], src if dst is None else dst)


@pytest.mark.usefixtures("_either_order")
@pytest.mark.parametrize("is_paired", [False, True])
def test_each_choice_of_gradients_and_their_derivatives(is_paired):
    values = operands(is_paired)
    for learns in itertools.product([False, True], repeat=len(values)):
        inputs = [x.clone().requires_grad_(flag) for x, flag in zip(values, learns, strict=True)]
        out, want = at_once(*inputs), by_parts(*inputs)
        close(out, want)
        if wanted := [x for x in inputs if x.requires_grad]:
            close(*(torch.autograd.grad(each.sin().sum(), wanted) for each in (out, want)))
    assert torch.autograd.gradcheck(at_once, inputs, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(at_once, inputs)


def test_the_layer_takes_it_unless_a_part_is_hooked():
    layer, x = dgl.nn.SAGEConv(3, 2, "mean"), torch.randn(SRC, 3)
    out = layer(block(), x)
    assert "MeanLayer" in out.grad_fn.name()
    out.relu_().sum().backward()
    layer.fc_self.register_forward_hook(lambda module, inputs, output: output + 1)
    close((layer(block(), x) - 1).relu(), out)


def test_sources_may_be_written_to_after_the_mean(monkeypatch):
    monkeypatch.setattr(core, "maps_before_sum", lambda *sizes: False)
    src, others, own, bias, dst = (x.requires_grad_() for x in operands(True))
    rows = src.clone()
    out = at_once(rows, others, own, bias, dst)
    rows.zero_()
    want = by_parts(src, others, own, bias, dst)
    close(*(torch.autograd.grad(each.sum(), (src, others)) for each in (out, want)))


@pytest.mark.parametrize("num_src", [0, 3])
def test_blocks_without_destinations(num_src):
    layer, x = dgl.nn.SAGEConv(3, 2, "mean"), torch.ones(num_src, 3, requires_grad=True)
    out = layer(dgl.create_block(([], []), num_src, 0), x)
    out.sum().backward()
    assert out.shape == (0, 2)
    assert not any(each.grad.any() for each in (x, *layer.parameters()))


@pytest.mark.usefixtures("_either_order")
@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize("width", [5, 16])
def test_formats_hubs_and_later_steps_change_no_bit(width, layout, idtype):
    """The first backward pass sums unsorted edges or sorts for itself, and the second keeps CSR."""
    src, dst = torch.randint(50, (2, 9000), dtype=idtype)
    layer, x = dgl.nn.SAGEConv(width, width, "mean"), torch.randn(50, width, requires_grad=True)
    for ends in [(src, dst), (src % 2, dst), (src.sort().values, dst)]:
        whole = dgl.graph(ends, num_nodes=50)
        g = whole.formats(layout).formats(["coo", "csr", "csc"])
        steps = []
        for each in (g, g, dgl.batch([whole])):
            out = layer(each, x)
            steps.append([out, *torch.autograd.grad(out.sin().sum(), [x, *layer.parameters()])])
        close(steps[1:], [steps[0]] * 2, atol=0, rtol=0)
        want = layer.fc_self(x) + layer.fc_neigh(dgl.ops.copy_u_mean(whole, x))
        close(steps[0][:2], [want, *torch.autograd.grad(want.sin().sum(), x)], atol=1e-4, rtol=1e-4)
