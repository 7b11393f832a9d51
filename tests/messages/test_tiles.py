"""Work on the edges runs in tiles: little is saved for backward, and no product is repeated."""

import pickle

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import dgl
import dgl.function as fn
import edgewise
from edgewise.fusion import switch
from fusion_cases import EDGES, NODES, assert_same_unfused, drawn, small_graph, with_derivatives

pytestmark = pytest.mark.parametrize("fuses_everything", ["tiles"], indirect=True)


def network():
    layers = nn.Linear(12, 8), nn.SiLU(), nn.Linear(8, 8), nn.LayerNorm(8), nn.Tanh()
    return nn.Sequential(*layers, nn.Linear(8, 4)).double()


def step(g, mlp, x, e):
    def message(edges):
        return {"m": e + mlp(torch.cat([edges.src["x"], edges.dst["x"], e], 1))}

    with g.local_scope():
        g.ndata["x"] = x
        g.update_all(message, fn.mean("m", "y"))
        return g.ndata["y"]


def stored(trace):
    return [note.what for note in trace.fusion if note.outcome == "stored"]


def test_nothing_of_a_network_is_stored(fuses_everything):
    def program():
        mlp, x, e = network(), drawn(NODES, 4), drawn(EDGES, 4)
        return with_derivatives([step(small_graph(), mlp, x, e)], [x, e, *mlp.parameters()])

    trace = assert_same_unfused(program)
    steps = "add, linear, silu, linear, layer_norm, tanh, linear, add"
    assert not stored(trace) and f"mean of tiles({steps}) onto the nodes" in repr(trace)


@pytest.mark.parametrize("reducer", [fn.sum, fn.mean])
@pytest.mark.parametrize("bias", [False, True])
def test_a_last_linear_map_waits_until_after_the_sum(reducer, bias, fuses_everything):
    def program():
        g, x, last = small_graph(), drawn(NODES, 4), nn.Linear(4, 7, bias).double()
        g.ndata["x"] = x
        g.update_all(lambda e: {"m": last((e.src["x"] - e.dst["x"]).tanh())}, reducer("m", "y"))
        return with_derivatives([g.ndata["y"]], [x, *last.parameters()])

    assert_same_unfused(program)
    switch.differentiated_twice.clear()
    with torch.profiler.profile(record_shapes=True) as profile:
        program()
    products = [event for event in profile.events() if event.name in ("aten::mm", "aten::addmm")]
    sizes = {size for event in products for shape in event.input_shapes for size in shape}
    assert sizes == {NODES, 4, 7, 2}  # Two rows show the shape of a step.


def filtered(g, mlp, x, e):
    with g.local_scope():
        g.ndata["x"], g.edata["e"] = x, e
        g.update_all(lambda edges: {"m": edges.src["x"] * mlp(edges.data["e"])}, fn.sum("m", "y"))
        return g.ndata["y"]


def test_a_network_on_the_edges_alone_runs_in_tiles(fuses_everything):
    def program():
        mlp = nn.Sequential(nn.Linear(3, 8), nn.Softplus(), nn.Linear(8, 4)).double()
        x, e = drawn(NODES, 4), drawn(EDGES, 3)
        result = filtered(small_graph(), mlp, x, e)
        assert type(e) is torch.Tensor and not vars(e)
        return with_derivatives([result], [x, e, *mlp.parameters()])

    trace = assert_same_unfused(program)
    assert not stored(trace) and "sum of tiles(linear, softplus, linear, mul)" in repr(trace)


def written_later(e, linear):
    mapped = linear(e)
    return mapped + linear(e.data.mul_(2))


@pytest.mark.parametrize(
    "use",
    [
        written_later,
        lambda e, linear: linear(e.mul_(2)),
        lambda e, linear: linear(e) * linear(e).sigmoid(),
        lambda e, linear: linear(pickle.loads(pickle.dumps(e.detach()))),
        lambda e, linear: linear(torch.from_dlpack(torch.utils.dlpack.to_dlpack(e))),
        lambda e, linear: torch.vmap(linear)(e),
        lambda e, linear: checkpoint(linear, e, use_reentrant=False),
        lambda e, linear: torch.autocast("cpu")(linear)(e),
        lambda e, linear: torch.no_grad()(linear)(e),
        lambda e, linear: nn.functional.linear(e[:4], e).T,
        lambda e, linear: e,
    ],
)
def test_the_feature_that_it_starts_from_is_as_usual(use, fuses_everything):
    def program():
        x, linear = drawn(NODES, 4), nn.Linear(4, 4).double()
        e = drawn(EDGES, 4).detach()
        result = filtered(small_graph(), lambda rows: use(rows, linear), x, e)
        return e, with_derivatives([result], [x] if use is written_later else [x, linear.bias])

    assert_same_unfused(program)


def test_an_error_leaves_the_feature_as_it_was(fuses_everything):
    e = drawn(EDGES, 3)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        filtered(small_graph(), nn.Linear(4, 4).double(), drawn(NODES, 4), e)
    with pytest.raises(ZeroDivisionError):
        filtered(small_graph(), lambda rows: 1 / 0, drawn(NODES, 4), e)
    assert type(e) is torch.Tensor


def test_later_writes_to_the_weights_do_not_reach_it(fuses_everything):
    def program():
        g, mlp, e = small_graph(), network(), drawn(EDGES, 4)
        g.ndata["x"] = drawn(NODES, 4)
        g.apply_edges(lambda edges: {"m": mlp(torch.cat([edges.src["x"], edges.dst["x"], e], 1))})
        for each in (e, *mlp.parameters()):
            each.data.zero_()
        return g.edata["m"]

    assert_same_unfused(program)


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_network_with_two_readers_runs_once(is_kept, fuses_everything):
    g, x, weight = small_graph(), drawn(NODES, 4), drawn(4, 4)
    product = torch.nn.functional.linear

    def message(edges):
        m = product((edges.src["x"] + edges.dst["x"]).relu(), weight)
        return {"a": m.sin(), "b": m if is_kept else m.cos()}

    g.ndata["x"] = x
    g.apply_edges(message)
    with torch.profiler.profile(record_shapes=True) as profile:
        sum(dgl.ops.copy_e_sum(g, g.edata[name]) for name in "ab")
    calls = [event for event in profile.events() if event.name == "aten::linear"]
    assert len(calls) > 1 and sum(event.input_shapes[0][0] for event in calls) == EDGES


@pytest.mark.parametrize("is_huge", [False, True])
def test_training_on_forces_keeps_its_tiles_if_they_are_huge(
    is_huge, fuses_everything, monkeypatch
):
    if is_huge:
        monkeypatch.setattr(switch, "LEAST_TILED_TWICE_ELEMENTS", 150)
    g, mlp, x, e = small_graph(), network(), drawn(NODES, 4), drawn(EDGES, 4)
    torch.autograd.grad(step(g, mlp, x, e).sum(), x, create_graph=True)
    with edgewise.trace() as trace, torch.profiler.profile(record_shapes=True) as profile:
        (forces,) = torch.autograd.grad(step(g, mlp, x, e).square().sum(), x, create_graph=True)
        forces.square().sum().backward()
    has_hidden_rows = any(
        [EDGES, 8] in event.input_shapes for event in profile.events() if "mm" in event.name
    )
    assert ("tiles(" in repr(trace)) == is_huge != has_hidden_rows


def test_third_derivatives_run_in_tiles_too(fuses_everything):
    def program():
        mlp, x, e = network(), drawn(NODES, 4), drawn(EDGES, 4)
        energy = step(small_graph(), mlp, x, e).sin().sum()
        return with_derivatives(torch.autograd.grad(energy, x, create_graph=True), [x, e])

    assert not stored(assert_same_unfused(program))


def test_a_feature_that_is_read_in_every_step_is_stored(fuses_everything):
    g = small_graph()
    g.ndata["x"] = drawn(NODES, 4).detach()
    g.apply_edges(lambda edges: {"d": (edges.src["x"] - edges.dst["x"]).square()})
    for _ in range(3):
        g.edata["d"].exp().sum()
    assert type(g.edata["d"]) is torch.Tensor


def test_a_single_sum_in_a_reduce_function_runs_in_tiles(fuses_everything):
    def program():
        g, mlp, x, e = small_graph(), network(), drawn(NODES, 4), drawn(EDGES, 4)
        g.ndata["x"] = x
        g.update_all(
            lambda edges: {"m": mlp(torch.cat([edges.src["x"], edges.dst["x"], e], 1))},
            lambda nodes: {"y": nodes.mailbox["m"].mean(1).tanh()},
        )
        return with_derivatives([g.ndata["y"]], [x, e, *mlp.parameters()])

    assert not stored(assert_same_unfused(program))


@pytest.mark.parametrize("is_used_later", [False, True])
def test_backward_makes_one_sweep_for_a_feature_and_its_sum(is_used_later, fuses_everything):
    def forward():
        g, x, last = small_graph(), drawn(NODES, 4), nn.Linear(4, 11).double()
        g.ndata["x"] = x
        g.apply_edges(lambda e: {"m": last((e.src["x"] - e.dst["x"]).tanh())})
        outputs = [dgl.ops.copy_e_sum(g, g.edata["m"]), *[g.edata["m"].cumsum(0)] * is_used_later]
        return outputs, [x, *last.parameters()]

    assert_same_unfused(lambda: with_derivatives(*forward()))
    switch.differentiated_twice.clear()
    loss = sum(each.sum() for each in forward()[0])
    with torch.profiler.profile(record_shapes=True) as profile:
        loss.backward()
    rows = {"aten::tanh": 0, "aten::mm": 0}
    for event in profile.events():
        if event.name in rows and event.input_shapes[0][0] != 11:  # not the weight's gradient
            rows[event.name] += event.input_shapes[0][0]
    assert rows == {"aten::tanh": EDGES, "aten::mm": NODES + EDGES * is_used_later}
