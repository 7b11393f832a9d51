import pickle

import pytest
import torch
from torch.testing import assert_close

import dgl
import dgl.function as fn

COMBINE = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": lambda a, b: (a * b).sum(-1, keepdim=True),
}
REDUCE = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}
MESSAGES = [f"{a}_{op}_{b}" for a in "uve" for b in "uve" if a != b for op in COMBINE]


@pytest.mark.parametrize("name", [*MESSAGES, "copy_u", "copy_e"])
def test_each_message_with_each_reducer_matches_dense_torch(name):
    torch.manual_seed(0)
    src, dst = torch.tensor([2, 0, 1, 2, 2, 0]), torch.tensor([1, 3, 1, 3, 1, 0])
    g = dgl.create_block((src, dst))
    g.srcdata["u"], g.dstdata["v"] = torch.rand(3, 2, 3) + 1, torch.rand(4, 1, 3) + 1
    g.edata["e"] = torch.rand(6, 3) + 1
    per_edge = {"u": g.srcdata["u"][src], "v": g.dstdata["v"][dst], "e": g.edata["e"]}
    if name.startswith("copy"):
        message, want = getattr(fn, name)(name[-1], "m"), per_edge[name[-1]]
    else:
        lhs, op, rhs = name.split("_")
        per_edge["e"] = per_edge["e"].unsqueeze(1)
        message, want = getattr(fn, name)(lhs, rhs, "m"), COMBINE[op](per_edge[lhs], per_edge[rhs])

    for reducer, dense in REDUCE.items():
        g.update_all(message, getattr(fn, reducer)("m", "y"))
        by_node = [dense(want[dst == v], 0) if v in dst else 0 * want[0] for v in range(4)]
        assert_close(g.dstdata["y"], torch.stack(by_node))
    assert "m" not in g.edata
    g.apply_edges(message)
    assert_close(g.edata["m"], want)


def test_builtins_describe_themselves_and_survive_pickling():
    built = [fn.u_mul_e("x", "w", "m"), fn.copy_u("x", "m"), fn.max("m", "y")]
    want = "[u_mul_e('x', 'w', 'm'), copy_u('x', 'm'), max('m', 'y')]"
    assert repr(pickle.loads(pickle.dumps(built))) == want
    assert pickle.loads(pickle.dumps(fn.u_dot_v)) is fn.u_dot_v
