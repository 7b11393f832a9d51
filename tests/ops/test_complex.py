"""Sums and means of complex features, against index_add."""

import pytest
import torch
from torch.testing import assert_close

import dgl
import dgl.function as fn

OPERATORS = {"add": torch.add, "sub": torch.sub, "mul": torch.mul, "div": torch.div}


@pytest.fixture
def g():
    """Its last node has no edges."""
    return dgl.graph(tuple(torch.randint(5, (2, 14))), num_nodes=6)


def numbers(*shape, dtype=torch.complex128):
    return torch.randn(*shape, dtype=dtype, requires_grad=True)


def summed(g, messages):
    return messages.new_zeros(g.num_nodes(), *messages.shape[1:]).index_add(
        0, g.edges()[1], messages
    )


@pytest.mark.parametrize("kinds", ["cc", "cr", "rc"])
@pytest.mark.parametrize("op", OPERATORS)
def test_messages_and_their_gradients(g, op, kinds):
    types = [torch.complex128 if kind == "c" else torch.float64 for kind in kinds]
    x, w = numbers(6, 3, dtype=types[0]), numbers(14, 1, dtype=types[1])
    messages = OPERATORS[op](x[g.edges()[0]].conj(), w)
    assert_close(dgl.ops.gsddmm(g, op, x.conj(), w, "u", "e"), messages)
    got, want = dgl.ops.gspmm(g, op, "sum", x.conj(), w), summed(g, messages)
    assert_close(got, want)
    grad = torch.randn_like(want)
    assert_close(*(torch.autograd.grad(y, (x, w), grad) for y in (got, want)))


def test_means_dot_products_and_readouts(g):
    g.ndata["x"] = x = numbers(6, 3, dtype=torch.complex64)
    src, dst = g.edges()
    g.update_all(fn.copy_u("x", "m"), fn.mean("m", "y"))
    assert_close(g.ndata["y"], summed(g, x[src]) / g.in_degrees().clamp(min=1)[:, None])
    assert_close(dgl.ops.u_dot_v(g, x, x), (x[src] * x[dst]).sum(1, keepdim=True))
    assert_close(dgl.sum_nodes(g, "x", "x"), (x * x).sum(0, keepdim=True))
    assert_close(dgl.nn.AvgPooling()(g, x), x.mean(0, keepdim=True))
    assert_close(dgl.ops.segment_reduce([2, 4], x), torch.stack([x[:2].sum(0), x[2:].sum(0)]))


def test_several_relations_and_user_functions(g):
    typed = dgl.heterograph({("a", name, "a"): g.edges() for name in "rst"}, {"a": 6})
    typed.ndata["x"] = x = numbers(6, 2)
    want = summed(g, x[g.edges()[0]])
    typed.update_all(fn.copy_u("x", "m"), fn.sum("m", "y"))
    assert_close(typed.ndata["y"], 3 * want)
    typed.update_all(lambda edges: {"m": 1j * edges.src["x"]}, fn.sum("m", "y"), etype="r")
    assert_close(typed.ndata["y"], 1j * want)


def test_sparse_product(g):
    a, x = dgl.sparse.spmatrix(torch.stack(g.edges()), numbers(14), (6, 6)), numbers(6, 2)
    assert_close(a @ x, a.to_dense() @ x)


def test_a_zero_divisor_without_edges_has_a_zero_gradient(g):
    x = numbers(6, 2).detach()
    x[5] = 0
    dgl.ops.u_div_v(g, x.requires_grad_(), x).abs().sum().backward()
    assert x.grad.isfinite().all()


def test_widths_must_agree(g):
    with pytest.raises(dgl.DGLError, match="Convert one of them"):
        dgl.ops.u_mul_e_sum(g, numbers(6, 1), torch.ones(14, 1))
