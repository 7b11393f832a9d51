import pytest
import torch
from torch.testing import assert_close

import dgl
from transform_cases import dense, multigraph, shapes, typed


def test_products_and_sums_have_the_dense_values_and_gradients():
    g = typed(idtype=torch.int32)
    a, b, c = g["buys"], g["suits"], typed(idtype=torch.int32)["buys"]
    leaves = [each.edata["w"].requires_grad_() for each in (a, b, c)]
    A, B, C = (dense(each, "w") for each in (a, b, c))
    for graph, want, etype in (
        (dgl.adj_product_graph(a, b, "w", "via"), A @ B, ("user", "via", "user")),
        (dgl.adj_sum_graph([a, c, a], "w"), 2 * A + C, ("user", "buys", "item")),
    ):
        assert (graph.canonical_etypes, graph.num_edges()) == ([etype], want.count_nonzero())
        assert graph.idtype == graph.edges()[0].dtype == torch.int32
        got, wanted = (
            (
                matrix.float(),
                torch.autograd.grad(matrix.sin().sum(), leaves, None, True, materialize_grads=True),
            )
            for matrix in (dense(graph, "w"), want)
        )
        assert_close(got, wanted)


def test_matrices_that_do_not_fit_are_refused():
    small, large = multigraph(3), multigraph(4)
    for call, cause in (
        (lambda: dgl.adj_product_graph(small, large, "w"), "3 destinations"),
        (lambda: dgl.adj_sum_graph([small, large], "w"), "must match"),
        (lambda: dgl.adj_sum_graph([small, typed()], "w"), "one edge type"),
        (lambda: dgl.adj_sum_graph([], "w"), "not empty"),
    ):
        with pytest.raises(dgl.DGLError, match=cause):
            call()


def test_norm_by_dst_makes_columns_add_up_to_one():
    for g in shapes():
        g.edata["norm"] = dgl.norm_by_dst(g)
        assert_close(dense(g, "norm").float(), (dense(g) / dense(g).sum(0).clamp(min=1)).float())


def test_casts_change_only_floats():
    g = typed()
    g.nodes["user"].data["age"] = torch.arange(5)
    casts = dgl.to_half, dgl.to_bfloat16, dgl.to_float, dgl.to_double
    for cast, dtype in zip(
        casts, (torch.half, torch.bfloat16, torch.float, torch.double), strict=True
    ):
        assert_close(cast(g).edata["w"], {k: w.to(dtype) for k, w in g.edata["w"].items()})
        assert cast(g).ndata["age"]["user"].dtype == torch.int64
    assert g.ndata["x"]["user"].dtype == torch.float32
