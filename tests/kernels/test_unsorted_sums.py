"""The first sum onto the sources does without CSR. It must give the bits of the later ones."""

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
