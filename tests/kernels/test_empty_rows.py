"""Where most rows have no edge, the kernels clear the output at once and skip those rows."""

import pytest
import torch
from torch.testing import assert_close

import dgl
from dgl import ops

NODES, EDGES = 3000, 200


def result_and_gradients(op, g, *operands):
    operands = [each.clone().requires_grad_() for each in operands]
    out = op(g, *operands)
    return out, torch.autograd.grad(out, operands, out.detach())


@pytest.mark.parametrize("shape", [(), (3,), (4, 3), (70,)])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_isolated_nodes_change_no_other_result(backend, idtype, reduce, shape):
    used = torch.cat([torch.tensor([0, NODES - 1]), 1 + torch.randperm(NODES - 2)[:18]]).to(backend)
    src, dst = torch.randint(len(used), (2, EDGES), device=backend)
    small = dgl.graph((src, dst), num_nodes=len(used), idtype=idtype)
    spread = dgl.graph((used[src], used[dst]), num_nodes=NODES, idtype=idtype)
    x = torch.randn(NODES, *shape, device=backend)
    weight = torch.randn(EDGES, *shape[:-1], *[1][: len(shape)], device=backend)

    def everywhere(rows):
        return torch.zeros_like(x).index_copy(0, used, rows)

    for op, others in ((f"copy_u_{reduce}", []), (f"u_mul_e_{reduce}", [weight])):
        out, grads = result_and_gradients(getattr(ops, op), spread, x, *others)
        expected, own = result_and_gradients(getattr(ops, op), small, x[used], *others)
        assert_close((out, *grads), (everywhere(expected), everywhere(own[0]), *own[1:]))
