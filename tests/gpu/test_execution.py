"""Where and when the kernels run: streams, devices, CUDA graphs, and the same bits every time."""

import copy

import pytest
import torch

import dgl
from edgewise import nn, ops
from edgewise._kernels import narrow_ids, plan
from edgewise.structure.topology import topology_of
from op_cases import random_edges


def attend(g, x, score):
    x = x.view(len(x), 4, -1)
    key = x[..., :1] if score == "additive" else x
    vector = x[0] if score == "gatv2" else None
    return ops.attention(g, key, key, x, score=score, vector=vector)


OPS = {
    "sum": ops.copy_u_sum,
    "max": ops.copy_u_max,
    "dot": lambda g, x: ops.u_dot_v(g, x, x),
    "softmax": lambda g, x: ops.u_mul_e_sum(g, x, ops.edge_softmax(g, ops.u_add_v(g, x, x))),
    "additive": lambda g, x: attend(g, x, "additive"),
    "gatv2": lambda g, x: attend(g, x, "gatv2"),
    "dot-attention": lambda g, x: attend(g, x, "dot"),
}
every_op = pytest.mark.parametrize("op", OPS.values(), ids=OPS)


def both_passes(op, g, x):
    x = x.detach().requires_grad_()
    out = op(g, x)
    return out.detach(), torch.autograd.grad(out, x, out.detach())[0]


def features(g, device="cpu", dtype=torch.float64):
    return torch.randn(g.num_nodes(), 32, dtype=dtype).to(device)


def assert_as_on_cpu(got, op, g, x):
    torch.testing.assert_close(got, both_passes(op, g, x.cpu()), check_device=False)


@every_op
def test_work_is_queued_on_the_current_stream(gpu, hub_graph, op):
    g, x, late = hub_graph.to(gpu), features(hub_graph, gpu), features(hub_graph, gpu)
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        both_passes(op, g, x)
        # A kernel on another stream would start during the sleep, and read the old features.
        torch.cuda._sleep(200_000_000)
        got = both_passes(op, g, x.copy_(late))
    side.synchronize()
    assert_as_on_cpu(got, op, hub_graph, late)


@every_op
@pytest.mark.parametrize("is_fresh", [False, True])
def test_a_captured_graph_replays_on_new_features(gpu, real_gpu, hub_graph, op, is_fresh):
    """Capture fails if anything waits for the device or allocates behind torch's back."""
    g, x = hub_graph.to(gpu), features(hub_graph, gpu)
    both_passes(op, hub_graph.to(gpu) if is_fresh else g, x)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        got = both_passes(op, g, x)
    for _ in range(2):
        x.copy_(features(g))
        captured.replay()
        assert_as_on_cpu(got, op, hub_graph, x)


@every_op
def test_a_large_graph_in_long_use_gets_narrow_ids(gpu, hub_graph, op, monkeypatch):
    monkeypatch.setattr(narrow_ids, "LEAST_EDGES", 0)
    monkeypatch.setattr(plan, "LEAST_PLANNED_EDGES", 0)
    g, x = hub_graph.to(gpu), features(hub_graph, gpu)
    for _ in range(5):
        got = both_passes(op, g, x)
    assert_as_on_cpu(got, op, hub_graph, x)
    assert any("as int32" in name for name in topology_of(g).relation().plans)


@every_op
def test_deterministic_mode_gives_the_same_bits(gpu, hub_graph, op, request):
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    torch.use_deterministic_algorithms(True)
    g, x = hub_graph.to(gpu), features(hub_graph, gpu, torch.float32)
    first = both_passes(op, g, x)
    for _ in range(10):
        torch.testing.assert_close(both_passes(op, g, x), first, rtol=0, atol=0)
    assert_as_on_cpu(both_passes(op, g, x.double()), op, hub_graph, x.double())


@every_op
def test_a_graph_on_another_gpu_leaves_the_current_one_alone(gpu, hub_graph, op):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    x = features(hub_graph, "cuda:1")
    assert_as_on_cpu(both_passes(op, hub_graph.to("cuda:1"), x), op, hub_graph, x)
    assert torch.cuda.current_device() == gpu.index


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["mean", "weighted", "normalised"])
def test_a_large_graph_is_summed_right_in_narrow_tiles(real_gpu, name, dtype):
    edges = random_edges(20_000, 20_000, 1 << 20, skew=2)
    g = dgl.graph((edges.src, edges.dst), num_nodes=20_000)
    x, weights = torch.randn(20_000, 160, dtype=dtype), torch.rand(1 << 20, dtype=dtype)
    op = {
        "mean": ops.copy_u_mean,
        "weighted": lambda g, x: ops.u_mul_e_mean(g, x, weights.to(x)),
        "normalised": nn.GraphConv(160, 160, weight=False, bias=False, allow_zero_in_degree=True),
    }[name]
    got = both_passes(op, g.to(real_gpu), x.to(real_gpu))
    for found, want in zip(got, both_passes(op, g, x.double()), strict=True):
        bound = 1000 * torch.finfo(dtype).eps * want.abs().max().item()  # A hub adds 20,000.
        torch.testing.assert_close(found.cpu().double(), want, rtol=0, atol=bound)


@pytest.mark.parametrize(("width", "sorts"), [(16, False), (32, True)])
def test_dot_products_of_one_cache_line_need_no_sort(gpu, width, sorts):
    g, x = dgl.rand_graph(40_000, 5000), torch.randn(40_000, width, dtype=torch.float64)
    there, (src, dst) = g.to(gpu), g.edges()
    got = ops.u_dot_v(there, x.to(gpu), x.to(gpu))
    torch.testing.assert_close(got.cpu(), (x[src] * x[dst]).sum(1, keepdim=True))
    assert (there.formats()["created"] != ["coo"]) == sorts


def test_offsets_reach_past_32_bits(gpu, real_gpu):
    nodes, width = 2**21 + 1, 1024
    g = dgl.graph(([nodes - 1], [nodes - 1]), idtype=torch.int32, device=gpu)
    x = torch.zeros(nodes, width, dtype=torch.float16, device=gpu)
    x[-1] = 2
    assert ops.u_dot_v(g, x, x).item() == 4 * width
    out = ops.copy_u_sum(g, x)
    assert out[-1].eq(2).all() and out[:-1].amax() == 0


@pytest.mark.parametrize("heads", [None, 2], ids=["gcn", "gat"])
def test_training_follows_the_cpu(gpu, heads):
    """Two communities that the features alone barely tell apart."""
    labels = torch.arange(2000) % 2
    src = torch.randint(2000, (30_000,))
    g = dgl.add_self_loop(dgl.graph((src, torch.randint(1000, src.shape) * 2 + labels[src])))
    x = torch.randn(2000, 16) + 0.3 * labels[:, None]
    first = nn.GATConv(16, 8, heads) if heads else nn.GraphConv(16, 16)
    model = torch.nn.ModuleList([first, nn.GraphConv(16, 2)])

    def train(device):
        layers, graph = copy.deepcopy(model).to(device), g.to(device)
        optimizer, losses = torch.optim.Adam(layers.parameters(), lr=0.02), []
        for _ in range(40):
            logits = layers[1](graph, layers[0](graph, x.to(device)).flatten(1).tanh())
            losses.append(torch.nn.functional.cross_entropy(logits, labels.to(device)))
            optimizer.zero_grad()
            losses[-1].backward()
            optimizer.step()
        return torch.stack(losses).detach().cpu()

    losses = train(gpu)
    assert losses[-1] < 0.05
    torch.testing.assert_close(losses, train("cpu"), rtol=0, atol=1e-3)
