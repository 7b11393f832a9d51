"""Rows that many edges read are gathered from a copy in which each starts on a cache line."""

import pytest
import torch
from torch.testing import assert_close

import dgl
from dgl import ops

NODES, EDGES = 12, 1000
# With so many isolated nodes beside them, rows are read too rarely for a copy.
ALL_NODES = 40

CALLS = {
    "sum": lambda g, x, y: ops.copy_u_sum(g, x) * y,
    "max": lambda g, x, y: ops.copy_u_max(g, x) * y,
    "product": lambda g, x, y: ops.u_mul_e_mean(g, x, ops.u_dot_v(g, x, y)),
    "one operand twice": lambda g, x, y: ops.copy_e_sum(g, ops.u_mul_v(g, x, x)) * y,
    "attention": lambda g, x, y: ops.attention(g, y, x, x * y),
    "attention to its keys": lambda g, x, y: ops.attention(g, y, x),
}


def off_a_line(values):
    """A copy that starts two elements into its memory, as arrays from numpy may."""
    memory = values.new_empty(values.numel() + 2)
    return memory[2:].view_as(values).copy_(values)


def results(call, edges, x, y):
    operands = [off_a_line(each).requires_grad_() for each in (x, y)]
    out = call(dgl.graph(edges, num_nodes=len(x)), *operands)
    gradients = torch.autograd.grad(out, operands, off_a_line(x))
    return [each[:NODES] for each in (out, *gradients)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(1, 12), (1, 41), (4, 25), (2, 64), (3, 100)])
@pytest.mark.parametrize("name", CALLS)
def test_the_copy_changes_no_result(backend, name, shape, dtype):
    edges = tuple(torch.randint(NODES, (2, EDGES), device=backend))
    x, y = torch.randn(2, ALL_NODES, *shape, dtype=dtype, device=backend) / 4
    expected = results(CALLS[name], edges, x, y)
    assert_close(results(CALLS[name], edges, x[:NODES], y[:NODES]), expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("width", [24, 32, 100])
def test_rows_of_16_bits(backend, width, dtype):
    src, dst = torch.randint(NODES, (2, EDGES), device=backend)
    x = torch.randint(-1, 2, (NODES, width), device=backend)
    out = ops.copy_u_sum(dgl.graph((src, dst), num_nodes=NODES), off_a_line(x.to(dtype)))
    assert torch.equal(out.long(), torch.zeros_like(x).index_add(0, dst, x[src]))
