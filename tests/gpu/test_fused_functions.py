"""Users' functions fuse on a GPU, run in tiles there, and do not wait for it."""

import pytest
import torch
from torch import nn

import dgl
import dgl.function as fn
import edgewise
from edgewise._kernels.sampling import gather
from edgewise.fusion import switch
from fusion_cases import (
    EDGES,
    NODES,
    assert_same_unfused,
    drawn,
    lower_thresholds,
    outcomes,
    small_graph,
    with_derivatives,
)


def step(g, device):
    x, e = inputs = drawn(NODES, 4, device=device), drawn(EDGES, 4, device=device)
    mlp = nn.Sequential(nn.Linear(12, 8), nn.SiLU(), nn.Linear(8, 4)).double().to(device)
    gate = nn.Linear(4, 4).double().to(device)

    def message(edges):
        joined = torch.cat([edges.src["x"], edges.dst["x"], edges.data["e"]], 1)
        return {"m": mlp(joined), "n": edges.src["x"].tanh() * edges.dst["x"]}

    g.ndata["x"], g.edata["e"] = x, e
    g.apply_edges(message)
    g.update_all(fn.copy_e("m", "m"), fn.sum("m", "y"))
    g.update_all(fn.copy_e("n", "m"), fn.mean("m", "z"))
    g.update_all(lambda edges: {"m": gate(edges.data["e"]).sin()}, fn.max("m", "w"))
    return with_derivatives([g.ndata[name] for name in "yzw"], [*inputs, *mlp.parameters()])


@pytest.mark.parametrize("has_tiles", [False, True])
def test_they_give_the_same_as_unfused(gpu, has_tiles, monkeypatch):
    lower_thresholds(monkeypatch, has_tiles)
    trace = repr(assert_same_unfused(lambda: step(small_graph(device=gpu), gpu)))
    assert "mean of u_mul_v onto the nodes" in trace
    assert ("tiles(add, linear, silu, linear)" in trace) == has_tiles
    assert ("tiles(linear, sin)" in trace) == has_tiles


@pytest.mark.parametrize("is_full", [False, True])
def test_tiles_start_when_memory_runs_short(gpu, is_full, monkeypatch):
    lower_thresholds(monkeypatch, has_tiles=True)
    monkeypatch.setattr(switch, "STORED_SHARE_OF_GPU", 0.5)
    half = torch.cuda.get_device_properties(gpu).total_memory // 2
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: half if is_full else 0)
    trace = repr(assert_same_unfused(lambda: step(small_graph(device=gpu), gpu)))
    assert ("tiles(" in trace) == is_full


def test_tiles_gather_many_rows_natively(gpu, monkeypatch):
    lower_thresholds(monkeypatch, has_tiles=True)
    monkeypatch.setattr(gather, "_MANY_ROWS_ON_GPU", 1)
    assert "tiles(" in repr(assert_same_unfused(lambda: step(small_graph(device=gpu), gpu)))


def test_tiles_do_not_wait(gpu, stand_in, monkeypatch):
    lower_thresholds(monkeypatch, has_tiles=True)
    g = small_graph(device=gpu)
    stand_in.events.clear()
    step(g, gpu)
    assert not stand_in.waits()


def test_a_write_to_the_ids_reaches_only_later_values(gpu, monkeypatch):
    lower_thresholds(monkeypatch, has_tiles=False)

    def program():
        g = small_graph(device=gpu)
        g.ndata["x"] = drawn(NODES, 4, device=gpu).detach()
        g.apply_edges(lambda edges: {"old": edges.src["x"]})
        g.edges()[0][::2].zero_()
        g.apply_edges(lambda edges: {"new": edges.src["x"]})
        return dict(g.edata)

    assert_same_unfused(program)


def test_a_gather_that_pays_to_defer_on_the_cpu_is_too_small_for_a_gpu(gpu):
    g = dgl.rand_graph(100, 5000)
    g.ndata["x"] = torch.randn(100, 64)

    def is_fused(graph):
        with edgewise.trace() as trace:
            graph.update_all(lambda edges: {"m": edges.src["x"].tanh()}, fn.sum("m", "y"))
        return "fused" in outcomes(trace)

    assert is_fused(g) and not is_fused(g.to(gpu))


def typed_step(g, device):
    x, weight = drawn(NODES, 4, device=device), drawn(3, 4, 4, device=device)

    def message(edges):
        whole = edges.src["x"][:, None] @ weight[edges.data["t"]]
        blocks = weight.index_select(0, edges.data["t"]).view(-1, 2, 4)
        return {"m": torch.bmm(whole.view(-1, 1, 2), blocks).view(EDGES, -1)}

    g.ndata["x"] = x
    g.update_all(message, fn.sum("m", "y"))
    return with_derivatives([g.ndata["y"]], [x, weight])


@pytest.fixture
def typed_graph(gpu, monkeypatch):
    lower_thresholds(monkeypatch, has_tiles=False)
    g = small_graph(device=gpu)
    g.edata["t"] = torch.arange(EDGES, device=gpu) % 3
    return g


def test_weights_by_type_follow_a_write_to_the_types(gpu, typed_graph):
    for _ in range(2):
        trace = assert_same_unfused(lambda: typed_step(typed_graph, gpu))
        assert repr(trace).count("by the matrix of each edge's type") == 2
        typed_graph.edata["t"][:9] = 0


def test_weights_by_type_wait_only_in_the_first_step(gpu, stand_in, typed_graph):
    typed_step(typed_graph, gpu)
    stand_in.events.clear()
    typed_step(typed_graph, gpu)
    assert not stand_in.waits()
