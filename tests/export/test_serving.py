"""Torch's own entry points, called as users call them, and what their programs do when they run."""

import subprocess
import sys

import onnxruntime
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import dgl
import export_routes as routes
from compilers import jit_trace
from dgl import nn
from export_routes import Call
from exported_programs import batches, graph


class FromEdges(torch.nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = torch.nn.ModuleList(layers)

    def forward(self, x, src, dst):
        g = dgl.graph((src, dst), num_nodes=x.shape[0])
        for layer in self.layers:
            x = layer(g, x)
        return x


def inputs(nodes, edges):
    return torch.randn(nodes, 3), *dgl.add_self_loop(graph(nodes, edges)).edges()


@pytest.mark.parametrize("is_exported_first", [False, True])
def test_onnx_with_default_options(tmp_path, is_exported_first):
    model, path = FromEdges(nn.SAGEConv(3, 2, "mean")).eval(), str(tmp_path / "model.onnx")
    source, names = model, ["x", "src", "dst"]
    if is_exported_first and routes.HAS_NEW_ONNX:
        source = torch.export.export(model, inputs(30, 150))
    torch.onnx.export(source, inputs(30, 150), path, input_names=names)
    other = inputs(30, 150)
    feed = {name: tensor.numpy() for name, tensor in zip(names, other, strict=True)}
    (got,) = onnxruntime.InferenceSession(path).run(None, feed)
    assert_close(torch.from_numpy(got), model(*other))


def test_a_jit_trace_passes_torchs_check_and_keeps_the_kernels():
    model = FromEdges(nn.GraphConv(3, 2)).eval()
    traced = jit_trace(model, inputs(33, 150))
    for other in (inputs(50, 300), inputs(20, 10)):
        with dgl.trace() as trace:
            got = traced(*other)
        assert "aggregate" in [record.op for record in trace.records]
        assert_close(got, model(*other))


def test_a_graph_from_forward_is_sorted_once_for_each_call():
    model = FromEdges(nn.GraphConv(3, 3), nn.SAGEConv(3, 2, "pool"))
    served, (x, src, dst) = routes.exported(model, inputs(9, 20)), inputs(12, 30)
    for _ in range(2):
        with dgl.trace() as trace:
            got = served(x, src, dst)
        assert [c for record in trace.records for c in record.conversions] == ["coo -> csc"]
        assert_close(got, model(x, src, dst))
        # A server refills its buffers, which torch does not notice.
        src.numpy()[:] = src.flip(0).numpy()


@pytest.mark.parametrize("formats", ["coo", "csc"])
def test_a_graph_argument_keeps_its_formats_between_calls(formats):
    layer = nn.SAGEConv(4, 2, "mean")
    served = routes.exported(layer, (graph(9, 20), torch.randn(9, 4)))
    g = graph(12, 30).formats(formats).formats(["coo", "csr", "csc"])
    x = g.ndata["x"]
    assert_close(served(g, x), layer(g, x))
    with dgl.trace() as trace:
        served(g, x)
    assert [record.conversions for record in trace.records] == [[]]


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.GATConv(4, 2, 2)

    def forward(self, g):
        g = dgl.add_self_loop(g)
        return nn.MaxPooling()(g, self.conv(g, g.ndata["x"]))


def test_a_saved_program_takes_graphs_and_its_plain_form_needs_no_edgewise(tmp_path):
    model, (example, (g,), _) = Pooled().eval(), batches()
    program = routes.program_of(model, example)
    torch.export.save(program, tmp_path / "model.pt2")
    assert_close(torch.export.load(tmp_path / "model.pt2").module()(g), model(g))

    torch.export.save(dgl.export.to_plain(program), tmp_path / "plain.pt2")
    torch.save((dgl.export.graph_tensors(g), model(g).detach()), tmp_path / "case.pt")
    script = """
import sys, torch
sys.modules["edgewise"] = sys.modules["dgl"] = None
tensors, want = torch.load("case.pt")
torch.testing.assert_close(torch.export.load("plain.pt2").module()(tensors), want)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_close(program.module()(g), model(g))


@pytest.mark.parametrize("table", [None, dgl.export.decompositions()], ids=["kernels", "plain"])
@pytest.mark.parametrize("mode", ["real", "symbolic"])
def test_make_fx_traces_forces(mode, table):
    def forces(g, pos):
        pos = pos.detach().requires_grad_()
        near = dgl.ops.copy_e_max(g, dgl.ops.u_sub_v(g, pos, pos).square().sum(1).cos())
        mixed = dgl.ops.attention(g, *[pos[:, None]] * 3)
        return -torch.autograd.grad(near.sum() + mixed.square().sum(), pos)[0]

    traced = make_fx(forces, table, tracing_mode=mode)(graph(20, 50), torch.randn(20, 3))
    assert ("edgewise" in traced.code) == (table is None)
    nodes, edges = (20, 50) if mode == "real" else (33, 41)
    other = graph(nodes, edges), torch.randn(nodes, 3)
    assert_close(traced(*other), forces(*other))


def test_a_graph_that_was_an_input_of_a_program_still_compiles():
    g = graph(9, 20)
    dgl.export.graph_tensors(g)
    compiled = torch.compile(dgl.ops.copy_u_sum, backend="eager", fullgraph=True, dynamic=True)
    assert_close(compiled(g, g.ndata["x"]), dgl.ops.copy_u_sum(g, g.ndata["x"]))


def test_a_program_can_return_a_graph():
    model = Call(dgl.add_self_loop)
    example, (g,), _ = batches()
    got = routes.exported(model, example)(g)
    assert got.batch_size == 5
    assert_close(*map(dgl.export.graph_tensors, (got, model(g))))


def test_the_compiler_is_not_taken_for_an_exporter():
    """An exported `add_edges` adds no nodes, but a compiled one must."""

    def degrees(g):
        return dgl.add_edges(g, torch.tensor([0]), torch.tensor([3])).in_degrees()

    assert torch.compile(degrees, backend="eager")(dgl.graph(([0], [1]))).tolist() == [0, 1, 0, 1]


def test_compiled_training_with_a_mailbox_gives_eager_gradients():
    """The isolated nodes would compute 0 / 0, and the equal messages share a gradient."""
    linear, g = torch.nn.Linear(4, 4), dgl.graph(([0, 0, 1, 2], [1, 1, 2, 2]), num_nodes=5)

    def reduce(nodes):
        m = nodes.mailbox["m"]
        return {"y": linear(m.sum(1) / m.abs().sum(1)) + m.amax(1)}

    def model(x, reduce):
        g.ndata["x"] = x
        g.update_all(dgl.function.copy_u("x", "m"), reduce)
        return g.ndata["y"].square().sum()

    x, compiled = torch.randn(5, 4, requires_grad=True), torch.compile(model, backend="eager")
    # The second needs the degrees, and so a graph break.
    for func in (reduce, lambda nodes: {"y": linear(nodes.mailbox["m"][:, -1])}):
        got, want = (torch.autograd.grad(f(x, func), (x, linear.weight)) for f in (compiled, model))
        assert_close(got, want)


@pytest.mark.parametrize("route", [routes.exported, routes.strictly_exported, routes.jit_traced])
def test_a_program_multiplies_small_and_large_inputs_as_eager_mode_does(route):
    model = FromEdges(nn.GraphConv(3, 64), nn.SAGEConv(64, 48, "pool")).eval()
    served = route(model, inputs(9, 20))
    for x, src, dst in (inputs(5, 9), inputs(3000, 9000)):
        with torch.no_grad():
            assert_close(served(x, src, dst), model(x, src, dst), atol=1e-4, rtol=1e-4)
        x.requires_grad_()
        got, want = (torch.autograd.grad(f(x, src, dst).sum(), x) for f in (served, model))
        assert_close(got, want, atol=1e-4, rtol=1e-4)


def test_a_program_leaves_the_choice_of_product_until_it_runs():
    layer, example = nn.GraphConv(4, 4), (graph(9, 20).add_self_loop(), torch.randn(9, 4))
    with torch.no_grad():
        free, fixed = (
            routes.program_of(layer, example),
            torch.export.export(layer, example, strict=False),
        )
    assert "edgewise.linear" in free.graph_module.code
    assert "edgewise.linear" not in fixed.graph_module.code
    xs, weight = torch.randn(2, 9, 4), torch.randn(3, 4)
    got = torch.vmap(lambda x: torch.ops.edgewise.linear(x, weight, None))(xs)
    assert_close(got, xs @ weight.T)


def test_a_program_checks_the_edges_that_it_is_given():
    served = routes.exported(FromEdges(nn.SAGEConv(3, 2, "mean")), inputs(9, 20))
    x, src, dst = inputs(5, 9)
    with pytest.raises(dgl.DGLError, match="ids must be less than 5"):
        served(x, src + 1, dst)


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_winners_have_the_type_of_the_ids_whatever_aotinductor_names(idtype):
    """Before torch 2.12 it passes int64 for int32, and float16 for int64."""
    ends, x = torch.tensor([[0, 1], [0, 0]], dtype=idtype), torch.tensor([[1.0], [2.0]])
    named = torch.int64 if idtype == torch.int32 else torch.float16
    _, winners, _ = torch.ops.edgewise.spmm_extreme(
        "coo", *ends, None, 2, 2, x, None, "copy", "u", "e", "max", "v", named
    )
    assert_close(winners, torch.tensor([[1], [-1]], dtype=idtype))
