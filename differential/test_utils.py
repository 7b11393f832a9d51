"""dgl.backend, the measures, and the small helpers."""

import numpy as np
import pytest
import torch

import dgl
import dgl.backend as F
from dgl._sparse_ops import _gsddmm, _gspmm

X = torch.tensor([[3.0, 1.0, 2.0], [0.5, 7.0, 4.0], [6.0, 8.0, 5.0]])
IDS = torch.tensor([2, 0, 2])
CALLS = [
    *[(name, X) for name in ("asnumpy", "shape", "ndim", "exp", "sqrt", "inverse", "softmax")],
    *[(name, X) for name in ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "clone")],
    *[(name, X, 1) for name in ("sum", "mean", "max", "min", "cumsum", "unsqueeze", "squeeze")],
    *[(name, IDS) for name in ("nonzero_1d", "count_nonzero", "sort_1d", "unique", "zeros_like")],
    *[("tensor", data) for data in (3, [1.5], [], np.ones(2), list(IDS), [IDS[:1], IDS[1:2]])],
    ("sum", X, 0, True),
    ("unique", IDS, True, True),
    ("argsort", X, 1, True),
    ("topk", X, 2, 0),
    ("argtopk", X, 2, 1, False),
    ("astype", X, F.int32),
    ("as_scalar", X[0, :1]),
    ("cat", [X, X], 1),
    ("stack", [X, X], 1),
    ("split", X, [1, 2], 1),
    ("repeat", X, IDS, 0),
    ("reshape", X, (1, -1)),
    ("swapaxes", X, 0, 1),
    ("slice_axis", X, 1, 1, 3),
    ("narrow_row", X, 1, 3),
    ("gather_row", X, IDS.int()),
    ("take", X, IDS.view(1, 3), 0),
    ("take", X, IDS, 1),
    ("boolean_mask", X, torch.tensor([1, 0, 1])),
    ("scatter_row", X, IDS[:2], X[1:]),
    ("scatter_add", X, IDS, 4),
    ("segment_reduce", "max", X, torch.tensor([0, 1, 3])),
    ("pad_packed_tensor", X, [1, 2], -1, 3),
    ("pack_padded_tensor", X[:, :, None], [1, 3, 2]),
    ("clamp", X, 1, 4),
    ("floor_div", -IDS, 3),
    ("replace_inf_with_zero", 1 / (X - 1)),
    ("equal", X, X.T),
    ("allclose", X, X + 1e-5),
    ("logical_not", X > 2),
    ("logical_and", X > 2, X < 7),
    ("arange", 1, 4),
    ("full_1d", 2, 5, F.int32, F.cpu()),
    ("ones", (2, 1), F.float64, F.cpu()),
    ("zeros", (2, 1), F.bool, F.cpu()),
    ("zerocopy_from_numpy", np.arange(3)),
    ("device_id", F.cpu()),
    ("device_type", F.cpu()),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_backend(original, call):
    original.agrees(getattr(F, call[0])(*call[1:]))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "name",
    [
        "node_homophily",
        "edge_homophily",
        "linkx_homophily",
        "adjusted_homophily",
        "edge_label_informativeness",
        "node_label_informativeness",
    ],
)
def test_measures(original, name, seed):
    torch.manual_seed(seed)
    ends, y = original.take([torch.randint(28, (2, 90)), torch.randint(4, (30,))])
    g = dgl.graph((ends[0], ends[1]), num_nodes=30)
    original.agrees(getattr(dgl, name)(g, y), atol=1e-5, rtol=0)  # DGL sums in float32.


@pytest.mark.parametrize("data", [IDS, [IDS, X], (IDS,), {"a": X}])
def test_apply_each(original, data):
    original.agrees(dgl.apply_each(data, torch.add, 1, alpha=2))
    original.agrees(dgl.utils.recursive_apply({"deep": [data]}, torch.neg))


@pytest.mark.parametrize("op", ["copy_lhs", "copy_rhs", "mul"])
@pytest.mark.parametrize("reducer", ["sum", "max", "min"])
def test_raw_ops(original, op, reducer):
    g = dgl.graph(([2, 0, 1, 1], [1, 1, 1, 2]))
    e = original.take(torch.rand(4, 3))
    u, e = None if op == "copy_rhs" else X, None if op == "copy_lhs" else e
    original.agrees([_gspmm(g._graph, op, reducer, u, e), _gsddmm(g._graph, "add", X, X)])


def test_mpops(original):
    g = dgl.graph(([2, 0, 1, 1], [1, 1, 1, 2]))
    original.agrees([dgl.copy_u(g, X), dgl.copy_v(g, X)])
    for name in ("add", "sub", "mul", "div", "dot"):
        original.agrees(getattr(dgl.mpops, f"u_{name}_v")(g, X, X.T))


def test_pinsage_selection(original):
    from dgl.sampling.pinsage import _select_pinsage_neighbors

    src = torch.tensor([4, 4, 4, 1, 1, 2, 3, -1, 3, -1, -1, 0])
    original.agrees(_select_pinsage_neighbors(src, torch.tensor([7] * 6 + [5] * 6), 6, 2))
