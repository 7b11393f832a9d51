"""What a program cannot hold is refused by name, and never traced as the example's answer."""

import io

import pytest
import torch
from torch.testing import assert_close

import dgl
import dgl.function as fn
import export_routes as routes
from compilers import jit_script, jit_trace, require_torchscript
from export_routes import Call
from exported_programs import batches, graph


def half(g):
    return torch.arange(g.num_nodes() // 2)


def first_message(g):
    g.update_all(fn.copy_u("x", "m"), lambda nodes: {"y": nodes.mailbox["m"][:, 0]})


CALLS = {
    "subgraph": lambda g: g.subgraph(half(g)),
    "to_simple": dgl.to_simple,
    "khop_graph": lambda g: dgl.khop_graph(g, 2),
    "lap_pe": lambda g: dgl.lap_pe(g, 2),
    "unbatch": dgl.unbatch,
    "remove_nodes": lambda g: dgl.remove_nodes(g, half(g)),
    "add_edges": lambda g: g.add_edges(half(g), half(g)),
    "sample_neighbors": lambda g: g.sample_neighbors(half(g), 2),
    "edge_ids": lambda g: g.edge_ids(*g.edges(), return_uv=True),
    "has_edges_between": lambda g: g.has_edges_between(0, 1),
    "edges": lambda g: g.edges(order="srcdst"),
    "in_degrees": lambda g: g.in_degrees(0),
    "adj_external": lambda g: g.adj_external(),
    "pull": lambda g: g.pull(half(g), fn.copy_u("x", "m"), fn.sum("m", "y")),
    "update_all": first_message,
    "SparseMatrix.__truediv__": lambda g: g.adj() / g.adj(),
    "adj_product_graph": lambda g: dgl.adj_product_graph(g, g, "w"),
    "RowFeatNormalizer": dgl.RowFeatNormalizer(True, ["x"]),
    "PPR": dgl.PPR(),
    "memory_usage": lambda g: g.memory_usage(),
    "DropNode": dgl.DropNode(),
    "farthest_point_sampler": lambda g: dgl.geometry.farthest_point_sampler(g.ndata["x"][None], 2),
}
UNCOMPILED = {
    "in_edges": lambda g: g.in_edges(g.nodes()),
    "khop_adj": lambda g: dgl.khop_adj(g, 2),
    "khop_in_subgraph": lambda g: g.khop_in_subgraph(half(g), 2)[0],
    "shortest_dist": dgl.shortest_dist,
    "compact_graphs": dgl.compact_graphs,
    "to_block": dgl.to_block,
    "inc": lambda g: g.inc("both"),
    "is_multigraph": lambda g: g.is_multigraph,
    "sample_neighbors": CALLS["sample_neighbors"],
    "to_torch_sparse_coo": lambda g: dgl.sparse.to_torch_sparse_coo(g.adj()),
    "PPR": CALLS["PPR"],
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("route", [routes.jit_traced, routes.exported, routes.fx_traced])
def test_the_call_is_named(route, name):
    with pytest.raises(dgl.DGLError, match=f"^{name} cannot be exported or traced"):
        route(Call(lambda g: CALLS[name](g)), batches()[0])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("to_block", dgl.to_block),
        ("reorder_graph", lambda g: dgl.reorder_graph(g, "rcmk")),
        ("sample_neighbors", lambda g: g.sample_neighbors(g.nodes(), 2)),
    ],
)
def test_the_call_is_named_on_a_graph_that_the_model_holds(name, call):
    g = dgl.rand_graph(9, 20)
    with pytest.raises(dgl.DGLError, match=f"^{name} cannot be exported or traced"):
        routes.exported(Call(lambda x: x[call(g).edges()[0]]), (torch.randn(9, 3),))


@pytest.mark.parametrize("route", [routes.jit_traced, routes.exported, routes.fx_traced])
@pytest.mark.parametrize("apply", [dgl.DGLGraph.apply_edges, dgl.DGLGraph.apply_nodes])
def test_the_length_of_a_batch_never_becomes_a_constant(route, apply):
    def model(count):
        def forward(g):
            g = g.local_var()
            apply(g, lambda batch: {"y": torch.ones(count(batch))})
            return {**g.ndata, **g.edata}["y"]

        return Call(forward)

    with pytest.raises(dgl.DGLError, match=r"^len\(.*batch_size\(\)"):
        route(model(len), (graph(9, 20),))
    routes.check(route, model(lambda batch: batch.batch_size()), (graph(9, 20),), (graph(5, 7),))


@pytest.mark.skipif(torch.__version__ < (2, 8), reason="older compilers take no reason")
@pytest.mark.parametrize("name", UNCOMPILED)
def test_a_compiler_that_may_not_break_the_graph_gives_our_reason(name):
    with pytest.raises(torch._dynamo.exc.Unsupported, match="Message: What this call does"):
        routes.compiled(lambda g: UNCOMPILED[name](g), None)(graph(9, 20))


@pytest.mark.parametrize("name", UNCOMPILED)
def test_a_compiler_that_may_break_the_graph_runs_such_a_call(name):
    def call(g):
        torch.manual_seed(0)
        found = UNCOMPILED[name](g)
        found = found.edges() if isinstance(found, dgl.DGLGraph) else found
        return found.to_dense() if isinstance(found, torch.Tensor) else found

    g = graph(9, 20)
    torch.compiler.reset()
    assert_close(torch.compile(call, backend="eager")(g), call(g))


@pytest.mark.skipif(torch.__version__ < (2, 8), reason="older compilers break the graph elsewhere")
def test_a_call_that_breaks_the_graph_is_not_compiled_in_pieces():
    pieces, g = [], graph(9, 20)
    torch.compiler.reset()
    compiled = torch.compile(
        lambda g: dgl.to_simple(g).edges(), backend=lambda piece, _: pieces.append(piece) or piece
    )
    assert_close(compiled(g), dgl.to_simple(g).edges())
    assert not pieces


def test_an_old_name_does_not_break_the_graph():
    a = graph(9, 20).adj()
    assert_close(routes.compiled(lambda a: a.values() * 2, None)(a), a.val * 2)


def test_the_tracer_of_torchscript_names_the_way_to_pass_a_graph():
    g, x = graph(5, 9), torch.randn(5, 4)
    for function, args in [
        (dgl.nn.SAGEConv(4, 2, "mean"), (g, x)),
        (lambda blocks, x: x, ([dgl.to_block(g)], x)),
        (lambda a, x: a @ x, (g.adj(), x)),
        (lambda x: dgl.knn_graph(x, 2), (x,)),
    ]:
        with pytest.raises(dgl.DGLError, match=r"^torch\.jit\.trace .*OnTensors"):
            jit_trace(function, args)
    assert_close(jit_trace(lambda x: x * repr(g).count("Graph"), x)(x), x)


def test_the_older_onnx_exporter_names_the_way_to_pass_a_graph():
    require_torchscript()
    g, x = graph(5, 9), torch.randn(5, 4)
    for model, args, kind in [
        (dgl.nn.SAGEConv(4, 2, "mean"), (g, x), "DGLGraph"),
        (Call(lambda blocks, x: x), ([dgl.to_block(g)], x), "DGLBlock"),
        (Call(lambda a, x: a @ x), (g.adj(), x), "SparseMatrix"),
        (Call(lambda x: dgl.knn_graph(x, 2)), (x,), "DGLGraph"),
    ]:
        with pytest.raises(dgl.DGLError, match=f"no {kind}. Export dgl.export.OnTensors"):
            torch.onnx.export(model, args, io.BytesIO(), **routes.OLDER_EXPORTER)
    with pytest.raises(RuntimeError, match="unsupported type: object"):
        torch.onnx.export(
            Call(lambda other, x: x), (object(), x), io.BytesIO(), **routes.OLDER_EXPORTER
        )


@pytest.mark.parametrize(
    "layer", [dgl.nn.GraphConv(4, 2), dgl.nn.GATConv(4, 2, 2), dgl.nn.SumPooling()]
)
def test_the_script_compiler_names_the_way_round(layer):
    require_torchscript()
    with pytest.raises(dgl.DGLError, match=r"^torch\.jit\.script .*DGLGraph.*torch\.export"):
        jit_script(torch.nn.Sequential(layer))


def test_a_module_that_only_holds_a_graph_can_be_scripted():
    module, x = torch.nn.Linear(4, 2), torch.randn(5, 4)
    module.graph = graph(5, 9)
    assert_close(jit_script(module)(x), module(x))


def test_onnx_asks_for_the_eigenvalue():
    with pytest.raises(dgl.DGLError, match="Pass lambda_max"):
        routes.old_onnx(dgl.nn.DenseChebConv(4, 2, 2), (torch.rand(5, 5), torch.rand(5, 4)))


@pytest.mark.parametrize("route", [routes.exported, routes.plain, routes.jit_traced])
def test_a_program_keeps_the_check_for_isolated_nodes(route):
    example = graph(9, 20).add_self_loop(), torch.randn(9, 4)
    served = route(dgl.nn.GraphConv(4, 2), example)
    with pytest.raises((dgl.DGLError, RuntimeError), match="0-in-degree"):
        served(graph(9, 2), torch.randn(9, 4))


@pytest.mark.parametrize("route", [routes.exported, routes.jit_traced, routes.old_onnx])
def test_a_program_refuses_the_id_of_a_missing_edge(route):
    reverse_ids = Call(lambda g: g.edge_ids(*g.edges()[::-1]))
    served = route(reverse_ids, (dgl.graph(([0, 1, 2], [1, 0, 2]), num_nodes=4),))
    with pytest.raises(Exception, match=r"out of (range|data bounds)"):
        served(dgl.graph(([0, 1], [1, 2])))


def test_a_graph_with_other_features_is_refused():
    served = routes.fx_traced(Call(lambda g: dgl.sum_nodes(g, "x")), (graph(9, 20),))
    other = graph(9, 20)
    other.ndata["y"] = other.ndata.pop("x")
    with pytest.raises(dgl.DGLError, match="was traced with"):
        served(other)


def test_strict_export_follows_the_number_of_nodes_or_refuses():
    model, example = Call(lambda g: g.in_degrees()), (dgl.rand_graph(9, 20),)
    try:
        served = routes.strictly_exported(model, example)
        got = served(dgl.rand_graph(7, 20))
    except (torch._dynamo.exc.UserError, RuntimeError, AssertionError):
        assert torch.__version__ < (2, 10)
    else:
        assert got.shape == (7,)


def test_wrong_arguments_of_the_helpers():
    layer, g = dgl.nn.SumPooling(), graph(3, 2)
    with pytest.raises(dgl.DGLError, match="expected the result of"):
        dgl.export.to_plain(layer)
    with pytest.raises(dgl.DGLError, match="expected a graph"):
        dgl.export.graph_tensors(g.edges())
    with pytest.raises(dgl.DGLError, match="the example had 8 tensors"):
        dgl.export.OnTensors(layer, g, g.ndata["x"])(*g.edges())
