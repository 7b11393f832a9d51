"""Requests and examples on which eager mode takes a branch of its own."""

import pytest
import torch

import dgl
import dgl.function as fn
import export_routes as routes
from export_routes import Call
from exported_programs import batches, graph, graphs, typed_graphs

# Older versions cannot reason about sizes that depend on values.
needs_new_torch = pytest.mark.skipif(torch.__version__ < (2, 8), reason="needs torch 2.8")
ROUTES = [routes.jit_traced, routes.old_onnx, pytest.param(routes.exported, marks=needs_new_torch)]
OWN_SUM = fn.copy_u("x", "m"), lambda nodes: {"x": nodes.mailbox["m"].sum(1)}


def across_relations(cross_reducer):
    def forward(g):
        g = g.local_var()
        g.multi_update_all(dict.fromkeys(g.etypes, OWN_SUM), cross_reducer)
        return g.nodes["user"].data["x"], g.nodes["item"].data["x"]

    return Call(forward)


def without(etype, g):
    return (dgl.remove_edges(g, g.edges("eid", etype=etype), etype=etype),)


@pytest.mark.parametrize("route", ROUTES)
def test_a_reduce_function_leaves_the_feature_of_a_graph_without_edges(route):
    def forward(g):
        g = g.local_var()
        g.update_all(*OWN_SUM, lambda nodes: {"x": nodes.data["x"] + 1})
        return g.ndata["x"]

    routes.check(route, Call(forward), *graphs())


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("cross_reducer", ["sum", "mean", "max", "min"])
def test_a_relation_without_edges_takes_no_part(route, cross_reducer):
    example, (g,), edgeless = typed_graphs()
    others = (g,), without("sold", g), without("knows", g), edgeless
    routes.check(route, across_relations(cross_reducer), example, *others)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("cross_reducer", ["stack", lambda values: sum(values) / len(values)])
def test_a_relation_without_edges_is_refused_where_it_would_count(route, cross_reducer):
    example, (g,), _ = typed_graphs()
    routes.check(route, across_relations(cross_reducer), example, (g,))
    served = route(across_relations(cross_reducer), example)
    with pytest.raises(Exception, match=r"a relation has no edges|out of data bounds"):
        served(*without("sold", g))


@pytest.mark.skipif(torch.__version__ < (2, 12), reason="needs torch 2.12")
def test_the_compiler_leaves_a_relation_without_edges_out_of_a_stack():
    example, (g,), _ = typed_graphs()
    routes.check(routes.compiled, across_relations("stack"), example, without("sold", g))


def test_a_trace_on_one_graph_scales_by_the_size_of_each_in_a_batch():
    layer = dgl.nn.PNAConv(4, 4, ["mean"], ["identity"], 1.0)
    model, example = Call(lambda g: layer(g, g.ndata["x"]), layer), (graph(9, 20, torch.int32),)
    routes.check(routes.jit_traced, model, example, *batches())


def test_a_trace_on_no_edges_keeps_the_ids_of_a_compressed_format():
    model = Call(lambda g: dgl.graph(("csr", g.adj_tensors("csr"))).edges())
    routes.check(routes.jit_traced, model, *graphs()[::-1])


@pytest.mark.parametrize("reduce", [dgl.ops.copy_u_max, dgl.ops.copy_u_min])
def test_onnx_keeps_nan_in_an_extreme(reduce):
    routes.check(routes.old_onnx, Call(lambda g: reduce(g, g.ndata["x"].log())), *graphs())


def test_onnx_finds_no_neighbour_for_a_lone_point():
    model = Call(lambda x: dgl.knn_graph(x, 3, exclude_self=True).edges())
    routes.check(routes.old_onnx, model, (torch.rand(9, 2),), (torch.rand(1, 2),))


@pytest.mark.parametrize("route", [ROUTES[0], ROUTES[2]])
def test_new_types_of_self_loops_follow_the_number_of_nodes(route):
    model = Call(lambda g: dgl.AddSelfLoop(new_etypes=True)(g)["item", "self", "item"].in_degrees())
    routes.check(route, model, *typed_graphs())


@pytest.mark.parametrize("route", ROUTES)
def test_a_sum_of_narrow_integers_does_not_wrap(route):
    def matrix(value):
        return dgl.sparse.from_coo([0, 1], [1, 2], torch.full((2,), value, dtype=torch.int32))

    def forward(a):
        return (a + a).val

    routes.check(route, Call(forward), (matrix(1),), (matrix(2**30),))


@pytest.mark.skipif(not routes.HAS_NEW_ONNX, reason="this torch has only the older exporter")
def test_onnx_returns_a_graph_under_names_of_its_own():
    model, (example, request, _) = Call(dgl.add_self_loop).eval(), graphs()
    program = torch.onnx.export(
        model,
        example,
        input_names=list(dgl.export.named_tensors(model, *example)),
        output_names=list(dgl.export.graph_tensors(model(*example))),
        dynamic_shapes=(dgl.export.dynamic_shapes(*example),),
        verbose=False,
    )
    got = routes.in_onnxruntime(model, program.model_proto)(*request)
    torch.testing.assert_close(got, list(dgl.export.graph_tensors(model(*request)).values()))


@needs_new_torch
@pytest.mark.parametrize("options", [{}, {"regularizer": "bdd", "num_bases": 2}])
def test_plain_typed_products_take_a_flattened_graph_without_edges(options):
    layer = dgl.nn.RelGraphConv(4, 4, 3, **options)

    def forward(g):
        flat = dgl.to_homogeneous(g, ndata=["x"])
        return layer(flat, flat.ndata["x"], flat.edata[dgl.ETYPE])

    routes.check(routes.plain, Call(forward, layer), *typed_graphs())
