"""GATConv gives the same when it sums a block's inputs before it maps them."""

import copy
from unittest import mock

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import dgl
from edgewise.nn.conv import _attended_inputs, gatconv

SRC, DST, EDGES = 30, 7, 50


@pytest.fixture(autouse=True)
def _at_any_size(monkeypatch):
    monkeypatch.setattr(_attended_inputs, "_COST_OF_THE_CALLS", -(1 << 60))


def block(idtype=torch.int64, layout="coo"):
    """Its last destination has no edge."""
    ends = torch.randint(SRC, (EDGES,)), torch.randint(DST - 1, (EDGES,))
    return dgl.create_block(ends, SRC, DST, idtype).formats(layout)


def layer_of(in_feats=5, heads=3, **options):
    layer = dgl.nn.GATConv(in_feats, 4, heads, allow_zero_in_degree=True, **options).double()
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    return layer


def rows(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def both_ways(run, is_taken=True):
    """The results of `run()` as it is, and with the usual order."""
    with mock.patch.object(gatconv, "mapped_sums", wraps=gatconv.mapped_sums) as spy:
        torch.manual_seed(1)
        first = run()
    assert spy.called == is_taken
    with mock.patch.object(gatconv, "sums_first", return_value=False):
        torch.manual_seed(1)
        return first, run()


@pytest.mark.parametrize("heads", [1, 3])
@pytest.mark.parametrize("inputs", ["one", "pair", "two sizes", "wide"])
@pytest.mark.parametrize(
    "options", [{}, {"bias": False}, {"residual": True, "attn_drop": 0.4, "feat_drop": 0.2}]
)
def test_results_weights_and_two_orders_of_derivatives(inputs, heads, options):
    size = 130 if inputs == "wide" else 5
    layer = layer_of((size, 2) if inputs == "two sizes" else size, heads, **options)
    g, src, weight = block(), rows(SRC, size), rows(EDGES)
    dst = {"pair": rows(DST, size), "two sizes": rows(DST, 2)}.get(inputs)
    leaves = [src, weight, *layer.parameters(), *([] if dst is None else [dst])]

    def run():
        out, attention = layer(g, src if dst is None else (src, dst), weight, get_attention=True)
        assert out.is_contiguous()
        loss = out.sin().sum() + attention.cos().sum()
        plain = torch.autograd.grad(loss, leaves, retain_graph=True)
        grads = torch.autograd.grad(loss, leaves, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in grads), leaves)
        return out, attention, plain, second

    assert_close(*both_ways(run))


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_formats_and_id_types(layout, idtype):
    g, layer, x = block(idtype, layout), layer_of(), rows(5, SRC).T
    assert_close(*both_ways(lambda: layer(g, x)))
    assert g.formats()["created"] == [layout]


@pytest.mark.parametrize("sizes", [(0, 0), (4, 0), (4, 2)])
def test_blocks_without_edges(sizes):
    g, layer, x = dgl.create_block(([], []), *sizes), layer_of(), rows(sizes[0], 5)

    def run():
        out = layer(g, x)
        return out, torch.autograd.grad(out.sum(), [x, *layer.parameters()])

    assert_close(*both_ways(run))


def test_the_results_may_be_written_to():
    g, layer, x = block(), layer_of(bias=False), rows(SRC, 5)

    def run():
        out, attention = layer(g, x, get_attention=True)
        return torch.autograd.grad(out.relu_().sum() + attention.square_().sum(), x)

    assert_close(*both_ways(run))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_drops_the_same_weights_again(reentrant):
    g, layer, x = block(), layer_of(attn_drop=0.5), rows(SRC, 5)
    found = []
    for run in (layer, lambda *given: checkpoint(layer, *given, use_reentrant=reentrant)):
        torch.manual_seed(1)
        x.grad = None
        run(g, x).sin().sum().backward()
        found.append(x.grad)
    assert_close(*found)


def test_forward_mode():
    g, layer, x, tangent = block(), layer_of(), rows(SRC, 5), rows(SRC, 5)

    def run():
        with torch.autograd.forward_ad.dual_level():
            out = layer(g, torch.autograd.forward_ad.make_dual(x, tangent))
            return tuple(torch.autograd.forward_ad.unpack_dual(out))

    assert_close(*both_ways(run))


def test_what_is_unusual_takes_the_usual_order():
    g, plain, x = block(), layer_of(), rows(SRC, 5)
    hooked, biased, replaced = (copy.deepcopy(plain) for _ in range(3))
    hooked.fc.register_forward_hook(lambda module, inputs, output: output.tanh())
    biased.fc = nn.Linear(5, 12).double()
    replaced.leaky_relu = nn.Tanh()
    for layer in (hooked, biased, replaced):
        assert_close(*both_ways(lambda layer=layer: layer(g, x), is_taken=False))
    stacked = rows(SRC, 2, 5)
    assert_close(*both_ways(lambda: plain(g, stacked), is_taken=False))
    with torch.autocast("cpu"):
        assert_close(*both_ways(lambda: plain.float()(g, x.float()), is_taken=False))


def test_it_is_for_large_blocks(monkeypatch):
    monkeypatch.undo()
    layer, x = dgl.nn.GATConv(64, 64, 4, allow_zero_in_degree=True), torch.randn(5000, 64)
    ends = torch.arange(5000), torch.arange(5000) // 10
    for g, is_taken in [(dgl.create_block(ends), True), (dgl.graph(ends), False), (block(), False)]:
        found = both_ways(lambda g=g: layer(g, x[: g.num_src_nodes()]), is_taken)
        assert_close(*found, atol=1e-4, rtol=1e-4)
