"""What the arguments of an example share may differ in a request."""

import copy

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import dgl
import export_routes as routes
from export_routes import Call


def graph(nodes=9, edges=20):
    g = dgl.rand_graph(nodes, edges)
    g.ndata["x"], g.ndata["y"] = torch.randn(2, nodes, 4)
    return g


def matrix():
    return graph().adj() * torch.rand(()).item()


def with_fixed_sizes(model, args):
    return torch.export.export(model, args, strict=False).module()


def on_real_tensors(model, args):
    return make_fx(model)(*args)


def spread(g, other, x):
    sums = [dgl.ops.copy_u_sum(each, each.ndata["x"] - 2 * each.ndata["y"]) for each in (g, other)]
    return sums, 2 * x


tracers = [with_fixed_sizes, on_real_tensors, routes.exported, routes.fx_traced]


@pytest.mark.parametrize("route", [*tracers, routes.jit_traced, routes.compiled])
def test_graphs_that_share_edges_and_features(route):
    g = graph()
    g.ndata["y"] = g.ndata["x"]
    routes.check(
        route, Call(spread), (g, g.clone(), g.ndata["x"]), (graph(), graph(), torch.randn(9, 4))
    )


@pytest.mark.parametrize("route", tracers)
def test_matrices_that_share_entries_and_values(route):
    def products(a, b, values, x):
        return a @ x, b @ x, 2 * values

    a, x = matrix(), torch.randn(9, 4)
    example = a, dgl.sparse.val_like(a, a.val), a.val, x
    routes.check(route, Call(products), example, (matrix(), matrix(), torch.randn(20), x))


@pytest.mark.parametrize("route", tracers)
def test_what_no_alias_can_separate_is_refused(route):
    g, x = graph(), torch.randn(9, 4, requires_grad=True)
    for twin in (g, copy.copy(g)):
        with pytest.raises(dgl.DGLError, match=r"same graph twice.*g\.clone\(\)"):
            route(Call(spread), (g, twin, x))
    g.ndata["x"] = x
    with pytest.raises(dgl.DGLError, match=r"feature 'x' occurs twice .* needs a gradient"):
        route(Call(spread), (g, graph(), x))
    assert g.ndata["x"] is x


def test_flattening_outside_a_tracer_changes_nothing():
    g = graph()
    x = g.ndata["y"] = g.ndata["x"]
    torch.utils._pytree.tree_leaves((g, g, x))
    assert g.ndata["x"] is g.ndata["y"] is x
