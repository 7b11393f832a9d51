import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

import dgl
import dgl.function as fn
from compilers import TRACES_COPIES
from transform_cases import with_scattered_edges


@pytest.fixture
def idtype():
    return torch.int64


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def convolve(g, x):
    with g.local_scope():
        g.srcdata["h"] = x / g.out_degrees().clamp(min=1).unsqueeze(1)
        g.dstdata.update({"k": x[: g.num_dst_nodes()]})
        g.apply_edges(fn.u_dot_v("h", "k", "score"))
        g.apply_edges(lambda edges: {"a": (edges.data["score"] + edges.dst["k"]).sigmoid()})
        g.update_all(fn.u_mul_e("h", "a", "m"), fn.sum("m", "y"))
        g.update_all(lambda edges: {"m": edges.src["h"] * edges.data["w"]}, fn.mean("m", "z"))
        return g.dstdata.pop("y") + g.dstdata["z"] / g.num_nodes()


def pool(g, x):
    g = g.local_var()
    g.ndata["h"] = x * dgl.softmax_nodes(g, "x")
    g.ndata["h"] = g.ndata["h"] - dgl.broadcast_nodes(g, dgl.mean_nodes(g, "h"))
    return dgl.max_nodes(g, "h") + dgl.sum_edges(g, "w") / g.batch_size


def over_relations(g, x):
    with g.local_scope():
        g.ndata["h"] = {"a": x, "b": x[: g.num_nodes("b")]}
        g.multi_update_all({e: (fn.copy_u("h", "m"), fn.sum("m", "y")) for e in g.etypes}, "sum")
        g["ab"].update_all(fn.copy_u("y", "m"), fn.max("m", "z"))
        return g.nodes["b"].data["z"]


def as_block(g):
    src, dst = g.edges()
    block = dgl.create_block((src, dst // 2), g.num_nodes(), g.num_nodes() // 2 + 1)
    block.edata["w"] = g.edata["w"]
    return block


def as_heterograph(g):
    src, dst = g.edges()
    relations = {("a", "ab", "b"): (src, dst // 2), ("b", "ba", "a"): (src[1:] // 2, dst[1:])}
    return dgl.heterograph(relations, {"a": g.num_nodes(), "b": g.num_nodes() // 2 + 1})


@pytest.mark.parametrize(
    ("model", "prepare"),
    [
        (convolve, lambda parts: dgl.batch(parts)),
        (convolve, lambda parts: as_block(dgl.batch(parts))),
        (pool, lambda parts: dgl.batch(parts)),
        (pool, lambda parts: with_scattered_edges(dgl.batch(parts))),
        (pool, lambda parts: dgl.merge(parts)),
        (over_relations, lambda parts: as_heterograph(dgl.batch(parts))),
    ],
    ids=["graph", "block", "batch", "scattered batch", "batch of one", "heterograph"],
)
def test_one_compilation_serves_graphs_of_every_size(random_graph, model, prepare):
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(model, backend=counter, fullgraph=TRACES_COPIES, dynamic=True)
    for count, size in ((4, 7), (5, 11), (6, 9)):
        g = prepare([random_graph(size, 2 * size + 3) for _ in range(count)])
        rows = g.num_nodes(g.ntypes[0])
        x, names = torch.randn(rows, 3, requires_grad=True), list(g.ndata)
        got, want = compiled(g, x), model(g, x)
        assert_close(got, want)
        assert_close(*[torch.autograd.grad(y.square().sum(), x) for y in (got, want)])
        assert list(g.ndata) == names
    assert counter.frame_count == 1 or not TRACES_COPIES


def test_features_set_in_compiled_code_reach_the_graph(diamond):
    def step(g):
        g.update_all(fn.copy_u("x", "m"), fn.sum("m", "y"))
        del g.edata["w"]

    torch.compile(step, backend="aot_eager", fullgraph=True)(diamond)
    assert (diamond.ndata["y"].tolist(), list(diamond.edata)) == ([0, 1, 3, 6], [])


@pytest.mark.parametrize("model", [convolve, pool])
def test_function_transforms_see_through_a_graph(random_graph, model):
    g, xs = dgl.batch([random_graph(4, 9), random_graph(3, 5)]), torch.randn(2, 7, 3)
    got = torch.func.vmap(torch.func.grad(lambda x: model(g, x).square().sum()))(xs)
    xs.requires_grad_()
    assert_close(got, torch.autograd.grad(sum(model(g, x).square().sum() for x in xs), xs)[0])


class FromEdges(torch.nn.Module):
    def forward(self, src, dst, x):
        g = dgl.graph((src, dst), num_nodes=x.shape[0])
        g.ndata["x"] = x
        g.update_all(fn.copy_u("x", "m"), fn.sum("m", "y"))
        return g.ndata["y"] * g.in_degrees().unsqueeze(1) + dgl.mean_nodes(g, "y")


@pytest.mark.parametrize("how", ["compile", "export", "strict export"])
def test_a_graph_can_be_made_inside_traced_code(how):
    def inputs(n, e):
        return torch.randint(n, (e,)), torch.randint(n, (e,)), torch.randn(n, 2)

    if how == "compile":
        traced = torch.compile(FromEdges(), backend="aot_eager", fullgraph=True, dynamic=True)
    else:
        n, e = torch.export.Dim("n", max=10**6), torch.export.Dim("e", max=10**6)
        shapes, strict = ({0: e}, {0: e}, {0: n}), how == "strict export"
        traced = torch.export.export(
            FromEdges(), inputs(5, 9), dynamic_shapes=shapes, strict=strict
        )
        traced = traced.module()
    for arguments in (inputs(6, 13), inputs(11, 4)):
        assert_close(traced(*arguments), FromEdges()(*arguments))
