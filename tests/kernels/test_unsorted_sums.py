"""A batch's sums, and any graph's first onto the sources, need no sort. They give the same bits."""

import pytest
import torch
from torch.testing import assert_close as close

import dgl
from dgl import ops

NODES = 60


def graph_in(layout, idtype=torch.int64):
    src, dst = torch.randint(NODES, (2, 700), dtype=idtype)
    if layout == "coo":
        return dgl.graph((src, dst), num_nodes=NODES)
    offsets = torch.bincount(dst + 1, minlength=NODES + 1).cumsum(0).to(idtype)
    return dgl.graph(("csc", (offsets, src, [])), num_nodes=NODES)


def gradients(g, layer, x, **options):
    """That of `x`, from two backward passes in a row."""
    out = layer(g, x.requires_grad_(), **options)
    seed = torch.randn_like(out)
    return [torch.autograd.grad(out, x, seed, retain_graph=True)[0] for _ in range(2)]


def propagation(norm):
    return dgl.nn.GraphConv(1, 1, norm, weight=False, bias=False, allow_zero_in_degree=True)


@pytest.mark.parametrize("width", [1, 12, 24, 33, 48, 64, 80, 112, 144, 256])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("norm", ["none", "left", "right", "both"])
@pytest.mark.parametrize(("layout", "idtype"), [("coo", torch.int32), ("csc", torch.int64)])
def test_the_first_gradient_equals_the_second(backend, layout, idtype, norm, dtype, width):
    x = torch.randn(NODES, width, dtype=dtype, device=backend)
    for weight in (None, torch.rand(700, dtype=dtype, device=backend)):
        g = graph_in(layout, idtype).to(backend)
        first, second = gradients(g, propagation(norm), x, edge_weight=weight)
        assert first.equal(second)


@pytest.mark.parametrize("layout", ["coo", "csc"])
def test_only_a_second_backward_pass_sorts(layout):
    g, x = graph_in(layout), torch.randn(NODES, 64, requires_grad=True)
    out = propagation("right")(g, x)
    out.backward(out.detach(), retain_graph=True)
    assert "csr" not in g.formats()["created"]
    means = out.detach() / g.in_degrees().clamp(min=1)[:, None]
    close(x.grad, ops.copy_u_sum(dgl.reverse(g), means))
    out.backward(out.detach())
    assert "csr" in g.formats()["created"]


def test_a_hub_is_summed_in_parts_from_the_first():
    dst = torch.randint(NODES, (6000,))
    g = dgl.graph((torch.zeros_like(dst), dst))
    first, second = gradients(g, propagation("none"), torch.randn(NODES, 64))
    assert first.equal(second)


@pytest.mark.parametrize("end", [0, 1])
def test_an_id_that_was_overwritten_is_refused(end):
    ends = list(torch.randint(NODES, (2, 700)))
    g = dgl.graph(tuple(ends), num_nodes=NODES)
    out = propagation("none")(g, torch.randn(NODES, 64, requires_grad=True))
    g.edges()[end][5] = 10**9
    with pytest.raises(dgl.DGLError, match="out of range"):
        out.sum().backward()


@pytest.mark.parametrize("width", [1, 33, 48, 64])
@pytest.mark.parametrize("layout", ["coo", "csc"])
@pytest.mark.parametrize(
    "op",
    [
        lambda g, x, w, y: ops.copy_u_sum(g, x),
        lambda g, x, w, y: ops.copy_u_mean(g, x),
        lambda g, x, w, y: ops.u_mul_e_sum(g, x, w),
        lambda g, x, w, y: ops.u_mul_e_mean(g, x, w),
        lambda g, x, w, y: ops.u_div_e_sum(g, x, w),
        lambda g, x, w, y: ops.u_dot_v(g, x, y),
        lambda g, x, w, y: ops.u_mul_v(g, x, y),
    ],
)
def test_the_ops_give_the_same_gradient_twice_too(backend, op, layout, width):
    x, y = torch.randn(2, NODES, width, device=backend).unbind()
    weight = torch.rand(700, 1, device=backend) + 1
    first, second = gradients(graph_in(layout).to(backend), op, x, w=weight, y=y)
    assert first.equal(second)


def test_a_message_function_needs_no_sort_either():
    g, x = graph_in("csc"), torch.randn(NODES, 64, requires_grad=True)
    g.ndata["x"] = x
    g.update_all(dgl.function.copy_u("x", "m"), dgl.function.mean("m", "mean"))
    g.ndata["mean"].sum().backward()
    assert "csr" not in g.formats()["created"]


def batch_and_twin(idtype):
    """A batch, which does without sorts, and the same graph with all its formats."""
    batch = dgl.batch([dgl.rand_graph(nodes, 2 * nodes - 2, idtype) for nodes in (9, 1, 30, 4)])
    twin = dgl.graph(batch.edges(), num_nodes=batch.num_nodes())
    twin.create_formats_()
    return batch, twin


@pytest.mark.parametrize("shape", [(4,), (8,), (16,), (32,), (48,), (80,), (160,), (4, 16), (33,)])
@pytest.mark.parametrize(
    ("dtype", "idtype"), [(torch.float32, torch.int64), (torch.float64, torch.int32)]
)
@pytest.mark.parametrize(
    "op",
    [
        lambda g, x, e, w: ops.copy_u_sum(g, x),
        lambda g, x, e, w: ops.copy_e_mean(g, e),
        lambda g, x, e, w: ops.u_mul_e_sum(g, x, e),
        lambda g, x, e, w: ops.u_mul_e_mean(g, x, w),
        lambda g, x, e, w: ops.u_add_e_sum(g, x, e),
        lambda g, x, e, w: ops.u_mul_v(g, x, x + 1),
        lambda g, x, e, w: ops.u_sub_v(g, x, 2 * x),
        lambda g, x, e, w: dgl.nn.GINConv().to(x)(g, x.flatten(1)),
        lambda g, x, e, w: dgl.nn.GINConv(None, "mean", 0.5).to(x)(g, x.flatten(1)),
        lambda g, x, e, w: biased(x)(g, x.flatten(1), edge_weight=w.flatten()),
    ],
)
def test_a_batch_gives_the_bits_of_a_sorted_graph(backend, op, dtype, idtype, shape):
    batch, twin = (g.to(backend) for g in batch_and_twin(idtype))
    sizes = (44, *shape), (80, *shape), (80, *[1] * len(shape))
    inputs = [torch.randn(size, dtype=dtype, device=backend, requires_grad=True) for size in sizes]
    found = []
    for g in (batch, twin):
        out = op(g, *inputs)
        found.append((out, torch.autograd.grad(out, inputs, out.detach(), allow_unused=True)))
    close(*found, rtol=0, atol=0)


def biased(x):
    layer = dgl.nn.GraphConv(1, x[0].numel(), weight=False, allow_zero_in_degree=True).to(x)
    torch.nn.init.constant_(layer.bias, 0.3)
    return layer


def test_a_batch_is_sorted_only_if_it_is_used_for_long():
    batch, x = batch_and_twin(torch.int64)[0], torch.randn(44, 64, requires_grad=True)
    with dgl.trace() as trace:
        ops.copy_u_mean(batch, ops.copy_u_sum(batch, x)).sum().backward()
    assert [record.format for record in trace.records] == ["coo"] * 4
    assert batch.formats()["created"] == ["coo"]
    for _ in range(200):
        ops.copy_u_sum(batch, x)
    assert "csc" in batch.formats()["created"]
