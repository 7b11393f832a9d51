"""Dropout in and after layers is torch's to the last bit, and moves its generator alike."""

import copy
import pickle

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import dgl
import dgl.function as fn
import edgewise
from edgewise._kernels import dropout as kernel
from edgewise._kernels.backend import core
from edgewise.fusion import switch
from edgewise.nn._dropout import dropped
from fusion_cases import unfused

pytestmark = pytest.mark.skipif(torch.__version__ < (2, 7), reason="this torch may ask MKL")
SHAPE = 31, 41


@pytest.fixture(autouse=True)
def _at_any_size(monkeypatch):
    monkeypatch.setattr(kernel, "_LEAST_ELEMENTS", 1)
    monkeypatch.setattr(switch, "LEAST_ELEMENTS_BEFORE_DROPOUT", 1)


def seeded(function, *args, skipped=0):
    """The result after so many 32-bit draws, and the generator's state then."""
    torch.manual_seed(0)
    torch.empty(skipped, dtype=torch.int32).random_(100)
    return function(*args), torch.get_rng_state()


def assert_identical(got, expected):
    assert_close(got, expected, atol=0, rtol=0, equal_nan=True)


def is_ours(out):
    return "_Masked" in out.grad_fn.name()


@pytest.mark.usefixtures("_every_isa")
@pytest.mark.parametrize("skipped", [0, 1, 2, 623, 624, 625])
@pytest.mark.parametrize("count", [1, 15, 311, 312, 313, 624, 70_001])
def test_any_run_of_draws(count, skipped):
    x = torch.randn(count)
    got = seeded(kernel.dropout, x, 0.3, skipped=skipped)
    assert_identical(got, seeded(F.dropout, x, 0.3, skipped=skipped))


@pytest.mark.usefixtures("_every_isa")
@pytest.mark.parametrize("rate", [1e-9, 0.1, 0.6, 0.999])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_values_and_derivatives(dtype, rate):
    x, grads = torch.randn(SHAPE).to(dtype), torch.randn(2, *SHAPE).to(dtype)
    x[0, :20], x[1, :20] = torch.nan, torch.inf

    def program(drop):
        out = drop(x.requires_grad_(), rate)
        batched = torch.autograd.grad(out, x, grads, retain_graph=True, is_grads_batched=True)
        (first,) = torch.autograd.grad(out.square().sum(), x, create_graph=True)
        return out, batched, first, torch.autograd.grad(first.sum(), x)

    assert_identical(seeded(program, kernel.dropout), seeded(program, F.dropout))


def test_a_draw_of_another_thread_is_not_undone(monkeypatch):
    assert kernel._is_torchs_way()
    draw = core.draw_mask
    monkeypatch.setattr(core, "draw_mask", lambda *args: (torch.rand(5), draw(*args))[1])
    module, x = torch.nn.Dropout(), torch.ones(SHAPE)
    assert_identical(seeded(dropped, module, x), seeded(lambda: (torch.rand(5), module(x))[1]))


def hooked():
    module = torch.nn.Dropout()
    module.register_forward_hook(lambda _module, _args, out: -out)
    return module


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        torch.nn.Dropout,
        hooked,
        torch.nn.AlphaDropout,
        lambda: torch.nn.Dropout().eval(),
        lambda: torch.nn.Dropout(0),
        lambda: torch.nn.Dropout(1.0),
        lambda: torch.nn.Dropout(inplace=True),
    ],
)
def test_a_layers_module_gives_what_it_would(make, is_transposed):
    def program(drop):
        x = torch.rand(SHAPE).T if is_transposed else torch.rand(SHAPE)
        return drop(x), x

    assert_identical(seeded(program, lambda x: dropped(make(), x)), seeded(program, make()))


def test_a_layer_takes_the_kernel_and_transforms_take_torchs():
    module, x = torch.nn.Dropout(), torch.ones(SHAPE, requires_grad=True)
    assert is_ours(dropped(module, x))
    got = seeded(torch.func.grad(lambda rows: dropped(module, rows).sum()), x)
    assert_identical(got, seeded(module, x))


@pytest.fixture
def g():
    return dgl.add_self_loop(dgl.rand_graph(SHAPE[0], 90))


LAYERS = {
    "gcn": lambda: dgl.nn.GraphConv(8, 8),
    "sage": lambda: dgl.nn.SAGEConv(8, 8, "mean", feat_drop=0.2),
    "gat": lambda: dgl.nn.GATConv(8, 4, 2),
    "gatv2": lambda: dgl.nn.GATv2Conv(8, 4, 2),
    "gin": lambda: dgl.nn.GINConv(torch.nn.Linear(8, 8)),
}
ON_THE_WAY = [
    lambda h, x: h,
    lambda h, x: F.elu(torch.nn.LayerNorm(8)(h) + x),
    lambda h, x: torch.nn.ReLU(inplace=True)(torch.nn.BatchNorm1d(8)(h)),
]


@pytest.mark.parametrize("between", ON_THE_WAY)
@pytest.mark.parametrize("name", LAYERS)
def test_a_programs_own_dropout_after_a_layer(g, name, between):
    def program(is_fused):
        layer, x = LAYERS[name](), torch.randn(SHAPE[0], 8, requires_grad=True)
        out = torch.nn.Dropout(0.4)(between(layer(g, x).flatten(1), x))
        assert type(out) is torch.Tensor and is_ours(out) == is_fused
        return out, torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])

    got = seeded(program, True)
    with unfused():
        assert_identical(got, seeded(program, False))


@pytest.mark.parametrize(
    "on_edges",
    [lambda g, x: dgl.ops.edge_softmax(g, dgl.ops.u_dot_v(g, x, x)), dgl.ops.copy_u],
    ids=["softmax", "deferred"],
)
def test_dropout_on_the_edges(g, on_edges, monkeypatch):
    monkeypatch.setattr(switch, "LEAST_ELEMENTS", 0)

    def program(is_fused):
        x = torch.randn(SHAPE, requires_grad=True)
        out = F.dropout(on_edges(g, x))
        assert is_ours(out) == is_fused
        return out, torch.autograd.grad(out.square().sum(), x)

    got = seeded(program, True)
    with unfused():
        assert_close(got, seeded(program, False))


def summed(g, h):
    with g.local_scope():
        g.ndata["h"] = h
        g.update_all(fn.copy_u("h", "m"), fn.sum("m", "h"))
        return g.ndata["h"]


def with_gradient(_g, h):
    h.retain_grad()
    h.sin().sum().backward(retain_graph=True)
    return h * h.grad


USES = {
    "the next layer": lambda g, h: dgl.nn.SAGEConv(8, 8, "mean")(g, h),
    "a feature": summed,
    "evaluation": lambda g, h: F.dropout(h, training=False),
    "in place": lambda g, h: F.dropout(h + 1, inplace=True),
    "a pickle": lambda g, h: h * pickle.loads(pickle.dumps(h.detach())) * copy.copy(h),
    "its gradient": with_gradient,
    "compiled": lambda g, h: torch.compile(torch.sin, backend="aot_eager")(h),
    "a checkpoint": lambda g, h: checkpoint(lambda r: F.dropout(r).sin(), h, use_reentrant=False),
    "a reentrant one": lambda g, h: checkpoint(lambda r: F.dropout(r).sin(), h, use_reentrant=True),
}


@pytest.mark.parametrize("use", USES)
def test_other_uses_of_a_layers_result(g, use):
    def program():
        layer = dgl.nn.GraphConv(8, 8)
        with edgewise.trace() as trace:
            out = USES[use](g, layer(g, torch.randn(SHAPE[0], 8)).relu())
            out.square().sum().backward()
        return out, layer.weight.grad, len([r for r in trace.records if r.op != "convert"])

    got = seeded(program)
    with unfused():
        assert_identical(got, seeded(program))


@pytest.mark.parametrize("step", [1, -1])
def test_a_layers_result_compares_with_other_subclasses_of_tensor(g, step):
    layer, x = dgl.nn.GraphConv(8, 8), torch.randn(SHAPE[0], 8)
    pair = layer(g, x), torch.nn.Parameter(layer(g, x).detach())
    assert type(pair[0]) is not torch.Tensor
    assert_close(*pair[::step])
