import pytest
from torch import ones

import dgl
from dgl import ops

HEADS = ones(4, 2, 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda g: ops.copy_u_sum(g, ones(2, 3)),
            "has 2 rows, but the number of source nodes is 4",
        ),
        (lambda g: ops.u_mul_e_sum(g, ones(4), ones(4)), "number of edges is 5"),
        (lambda g: ops.u_mul_e_sum(g, ones(4).double(), ones(5)), "float32 but .* float64"),
        (lambda g: ops.u_add_v(g, ones(4).half(), ones(4).bfloat16()), "bfloat16 but .* float16"),
        (lambda g: ops.u_add_v(g, ones(4, 2), ones(4, 3)), r"\(2,\).*\(3,\).*broadcast"),
        (lambda g: ops.u_dot_v(g, ones(4, 1), ones(4, 3)), "differ in the last size"),
        (lambda g: ops.copy_u_mean(g, ones(4).long()), "mean is not exact on int64"),
        (lambda g: ops.u_div_v(g, ones(4).int(), ones(4).int()), "division is not exact"),
        (lambda g: ops.copy_u_max(g, ones(4).cfloat()), "complex numbers have no max"),
        (lambda g: ops.copy_u_sum(g, ones(4, 2).to_sparse()), "to_dense"),
        (lambda g: ops.copy_u_sum(g, ones(4, device="meta")), "on meta but the graph is on cpu"),
        (lambda g: ops.copy_u_sum(g, ones(4, *[1] * 12)), "12 dimensions"),
        (lambda g: ops.copy_u_sum(g, ones(())), "scalar"),
        (lambda g: ops.copy_u_sum(g, [1, 2, 3, 4]), "must be a torch tensor, but is list"),
        (lambda g: ops.gspmm(g, "mul", "sum", ones(4), None), "NoneType"),
        (lambda g: ops.gspmm(g, "pow", "sum", ones(4), ones(5)), "op must be one of"),
        (lambda g: ops.gspmm(g, "mul", "prod", ones(4), ones(5)), "reduce_op must be one of"),
        (lambda g: ops.gsddmm(g, "mul", ones(4), ones(4), "w"), "lhs_target"),
        (lambda g: ops.copy_u_sum(ones(4), ones(4)), "expected a graph"),
        (lambda g: ops.edge_softmax(g, ones(5).long()), "not exact"),
        (lambda g: ops.edge_softmax(g, ones(5), norm_by="both"), "norm_by"),
        (
            lambda g: ops.edge_softmax(g, ones(1), eids=[5]),
            "eids holds the id 5, which is out of range",
        ),
        (lambda g: ops.segment_reduce([2, 10**8], ones(4)), "add up to 100000002, but there are 4"),
        (lambda g: ops.segment_reduce([2**63 - 1, 2**63 - 1, 6], ones(4)), "add up to"),
        (lambda g: ops.segment_reduce([5, -1], ones(4)), "negative length -1"),
        (lambda g: ops.segment_reduce([1.5, 2.5], ones(4)), "seglen must hold integer"),
        (lambda g: ops.segment_reduce([[4]], ones(4)), "one dimension"),
        (lambda g: ops.segment_mm(ones(4, 2), HEADS, [4]), "1 lengths but 4 matrices"),
        (lambda g: ops.segment_mm(ones(4, 3), HEADS, [1] * 4), "shapes"),
        (
            lambda g: ops.gather_mm(ones(2, 2), HEADS, idx_b=[0, 4]),
            "idx_b holds the id 4, which is out of range",
        ),
        (lambda g: ops.gather_mm(ones(2, 2), HEADS, idx_b=[0]), "length 1"),
        (lambda g: ops.attention(g, HEADS, HEADS[:, :1]), "query must have the shape"),
        (lambda g: ops.attention(g, HEADS, HEADS, score="additive"), r"key .*\(4, 2, 1\)"),
        (lambda g: ops.attention(g, HEADS, HEADS, score="gatv2"), "needs a vector"),
        (lambda g: ops.attention(g, HEADS, HEADS, dropout=1.5), "dropout"),
        (lambda g: ops.attention(g, HEADS, HEADS, edge_weight=ones(5, 2)), "edge_weight"),
        (lambda g: ops.attention(g, HEADS.double(), HEADS), "key is float32 but query is float64"),
        (lambda g: ops.attention(g, ones(4, 3), ones(4, 3)), r"\(nodes, heads, size\)"),
    ],
)
def test_the_cause_is_named(call, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        call(dgl.graph(([0, 0, 1, 2, 1], [1, 2, 3, 3, 2])))


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize("damage", [-(10**9), 10**9])
def test_ids_changed_in_place_are_caught_by_the_kernels(layout, damage):
    x = ones(4, 2, 3, requires_grad=True)
    calls = [
        lambda g: ops.u_mul_e_max(g, x, ones(5)).sum().backward(),
        lambda g: ops.u_add_v(g, x, x),
        lambda g: ops.attention(g, x, x, edge_weight=ones(5)).sum().backward(),
    ]
    for call in calls:
        for array in range(2 if layout == "coo" else 3):
            g = dgl.graph(([2, 0, 1, 0, 1], [1, 2, 3, 3, 2])).formats(layout)
            g.adj_tensors(layout)[array][2] = damage
            with pytest.raises(dgl.DGLError, match="out of range"):
                call(g)
