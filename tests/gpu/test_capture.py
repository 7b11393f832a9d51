"""Captured work has not run, so nothing may wait for it, and nothing that it makes is kept."""

import pytest
import torch

import dgl
import dgl.function as fn
from dgl import nn
from edgewise._kernels.typed_products import typed_mm
from edgewise.nn._typed_rows import rows_to


def typed_graph():
    ends = {("a", f"r{r}", "a"): tuple(torch.randint(30, (2, 80))) for r in range(3)}
    return dgl.heterograph(ends, {"a": 30})


def summed_over_relations(g, x):
    with g.local_scope():
        g.ndata["x"] = x
        g.multi_update_all(dict.fromkeys(g.etypes, (fn.copy_u("x", "m"), fn.mean("m", "y"))), "sum")
        return g.ndata["y"]


def ring():
    return dgl.graph((torch.arange(30), torch.arange(30).roll(1)))


def with_layer(layer):
    return lambda g, x: layer.to(x.device)(g, x)


def with_typed_layer():
    layer = nn.HeteroGraphConv({f"r{r}": nn.SAGEConv(4, 4, "mean") for r in range(3)})
    return lambda g, x: layer.to(x.device)(g, {"a": x})["a"]


CASES = {
    "sum": (ring, dgl.ops.copy_u_sum),
    "gcn": (ring, with_layer(nn.GraphConv(4, 4))),
    "gat": (ring, with_layer(nn.GATConv(4, 2, 2))),
    "readout": (lambda: dgl.batch([dgl.rand_graph(10, 9)] * 3), with_layer(nn.AvgPooling())),
    "relation set": (typed_graph, summed_over_relations),
    "typed layer": (typed_graph, with_typed_layer()),
}


@pytest.mark.parametrize(("make_graph", "call"), CASES.values(), ids=CASES)
def test_a_fresh_graph_is_captured_and_keeps_nothing(gpu, make_graph, call):
    host, x = make_graph(), torch.randn(30, 4).to(gpu).requires_grad_()
    want = call(host.to(gpu), x)
    torch.autograd.grad(want.sum(), x)  # cuBLAS cannot start in backward's thread during a capture.
    want = want.detach()
    g = host.to(gpu)
    held, captured = g.memory_usage().total, torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        torch.autograd.grad(call(g, x).sum(), x)
    assert g.memory_usage().total == held
    torch.testing.assert_close(call(g, x), want)


def test_large_products_by_type_are_captured_without_their_sizes(gpu):
    """Outside a capture, torch multiplies these type by type, for which the host has to wait."""
    types = torch.randint(2, (300,)).to(gpu)
    a, b = torch.randn(300, 1024).double().to(gpu), torch.randn(2, 1024, 512).double().to(gpu)
    want = typed_mm(rows_to(types, 2), a, b)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        got = typed_mm(rows_to(types, 2), a, b)
    captured.replay()
    torch.testing.assert_close(got, want)


def test_unchecked_types_are_refused_during_a_capture(stand_in):
    g, layer = ring().to("cuda"), nn.RelGraphConv(4, 4, 3).cuda()
    x, types = torch.ones(30, 4).cuda(), (torch.arange(30) % 3).cuda()
    with torch.cuda.graph(None), pytest.raises(dgl.DGLError, match="Run the step once"):
        layer(g, x, types)
    want = layer(g, x, types)
    with torch.cuda.graph(None):
        got = layer(g, x, types)
    torch.testing.assert_close(got, want)
