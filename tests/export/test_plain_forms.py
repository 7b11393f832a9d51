"""Each op's form in standard torch, beside the op itself."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import dgl
from exported_programs import graph


class Compared(TorchDispatchMode):
    """Runs every op of ours in both forms, in backward passes too."""

    def __init__(self):
        super().__init__()
        self.table, self.seen = dgl.export.decompositions(), set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        want = op(*args, **(kwargs or {}))
        if op in self.table:
            self.seen.add(op.name().removeprefix("edgewise::"))
            got = self.table[op](*args)
            # Only the native backward pass reads attention's statistics.
            step = 2 if op is torch.ops.edgewise.attention.default else None
            assert_close(*((r[::step] if step else r) for r in (got, want)))
        return want


def numbers(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("edges", [20, 0])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_every_op_agrees_with_its_plain_form(layout, edges):
    g = graph(9, edges, torch.int32).formats(layout).formats(["coo", "csr", "csc"])
    x, y, w = numbers(9, 2, 3), numbers(9, 2, 3), numbers(edges, 2, 1)
    types, ops = torch.randint(2, (9,)), dgl.ops
    options = {"edge_weight": numbers(edges), "dropout": 0.3, "get_attention": True}
    with Compared() as mode:
        results = [
            ops.u_mul_e_mean(g, x, w),
            ops.u_sub_e_max(g, x, w),
            ops.copy_u_min(g, x),
            ops.edge_softmax(g, ops.u_dot_v(g, x, y), norm_by="src"),
            *ops.attention(g, x, y, numbers(9, 2, 4), **options),
            *ops.attention(g, x, y, score="gatv2", vector=numbers(2, 3), **options),
            ops.attention(g, x[:, :, :1], y[:, :, :1], x, score="additive"),
            dgl.nn.GraphConv(3, 2).double()(g.add_self_loop(), x[:, 0]),
            *(ops.gather_mm(x[:, 0], numbers(count, 3, 4), idx_b=types) for count in (2, 7)),
            *(dgl.nn.TypedLinear(6, 6, n, "bdd", 2).double()(x.flatten(1), types) for n in (2, 7)),
        ]
        sum(result.square().sum() for result in results).backward()
        for name in ("coo", "csr", "csc"):
            g.adj_tensors(name)
    on_relations = {op for op in mode.table if op._schema.arguments[0].name == "layout"}
    assert mode.seen == {op.name().removeprefix("edgewise::") for op in on_relations}
