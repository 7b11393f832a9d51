"""Whole models, with graphs as arguments or made in forward, by every route."""

import pytest
import torch

import dgl
import export_routes as routes
from compilers import TRACES_COPIES
from exported_programs import CASES

# Older versions cannot reason about sizes that depend on values.
needs_new_torch = pytest.mark.skipif(torch.__version__ < (2, 8), reason="needs torch 2.8")
# The slow routes take a case of each kind.
KINDS = ["mailbox_attention", "readouts", "from_chosen_edges", "sparse_product"]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "route",
    [routes.jit_traced, routes.old_onnx, pytest.param(routes.exported, marks=needs_new_torch)],
)
def test_other_sizes_are_served(route, name):
    routes.check(route, *CASES[name]())


@pytest.mark.parametrize(
    "call",
    [
        lambda g: dgl.topk_nodes(g, "x", 3, sortby=0),
        lambda g: g.adj().coalesce() @ g.ndata["x"],
    ],
)
def test_every_torch_exports_a_ranking_and_a_merge(call):
    def batch(*sizes):
        g = dgl.batch([dgl.rand_graph(size, 2 * size + 1) for size in sizes])
        g.ndata["x"] = torch.randn(g.num_nodes(), 4)
        return (g,)

    routes.check(routes.exported, routes.Call(call), batch(5, 7), batch(9, 3, 6))


@pytest.mark.skipif(not routes.HAS_NEW_ONNX, reason="this torch has only the older exporter")
@pytest.mark.parametrize("name", KINDS)
def test_by_the_newer_onnx_exporter(name):
    routes.check(routes.new_onnx, *CASES[name]())


@pytest.mark.parametrize(
    ("name", "oldest_torch"),
    [
        ("mailbox_attention", "2.11"),
        ("self_loops", "2.12"),
        ("reverse_edges_in_batch", "2.12"),
        ("batched", "2.12"),
        ("from_points", "2.10"),
        ("sparse_product", "2.9"),
        ("sparse_times_sparse", "2.13"),
        ("edges_by_their_ends", "2.13"),
    ],
)
def test_compiled_without_a_break(name, oldest_torch):
    if torch.__version__ < oldest_torch:
        pytest.skip(f"needs torch {oldest_torch}")
    routes.check(routes.compiled, *CASES[name]()[:3])


def test_a_compiler_that_may_break_the_graph_lists_no_terms_of_a_sparse_product(monkeypatch):
    def total(g, weights):
        a = dgl.sparse.val_like(g.adj(), weights)
        return (a @ a).val.square().sum()

    g, weights = dgl.rand_graph(9, 30), torch.rand(30, requires_grad=True)
    monkeypatch.delattr("edgewise.sparse.sparse_product._by_terms")
    got, want = torch.compile(total, backend="aot_eager")(g, weights), total(g, weights)
    torch.testing.assert_close(*(torch.autograd.grad(each, weights) for each in (got, want)))


@needs_new_torch
@pytest.mark.parametrize("name", ["relations", "sampled_blocks"])
@pytest.mark.parametrize("route", [routes.strictly_exported, routes.fx_traced, routes.plain])
def test_typed_graphs_and_blocks(route, name):
    if route is routes.strictly_exported and torch.__version__ < (2, 10):
        pytest.skip("strict export looks inside a graph from torch 2.10")
    if route is routes.strictly_exported and name == "relations" and not TRACES_COPIES:
        pytest.skip("strict export follows a copy of a graph from torch 2.12")
    routes.check(route, *CASES[name]())
