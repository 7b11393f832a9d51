"""How often a warm step makes the host wait, and what it copies. The native calls' waits count."""

import functools
import gc
import itertools

import pytest
import torch

import dgl
import dgl.function as fn
from dgl import dataloading as loading
from dgl import nn

NODES, WIDTH = 120, 8


def random_graph(nodes, edges):
    g = dgl.add_self_loop(dgl.rand_graph(nodes, edges))
    g.ndata["x"], g.ndata["t"] = torch.randn(nodes, WIDTH), torch.randint(4, (nodes,))
    g.edata["t"] = torch.randint(4, (g.num_edges(),))
    return g


def whole(make_layer, *type_names):
    g = random_graph(NODES, 600).to("cuda")
    types = {"nodes": g.ndata["t"].clone(), "edges": g.edata["t"].int()}
    return training(make_layer, lambda: [g, g], lambda _: [types[name] for name in type_names])


def training(make_layer, graphs, extras=lambda graph: ()):
    """A step through a layer for each of `graphs()`."""
    layers = torch.nn.ModuleList(make_layer() for _ in range(4)).cuda()

    def step():
        each = graphs()
        h = each[0].srcdata["x"]
        for layer, graph in zip(layers, each, strict=False):
            h = layer(graph, h, *extras(graph)).flatten(1)
        h.square().mean().backward()

    return step


def batches_of(g, ids, sampler, **options):
    loader = loading.DataLoader(g, ids, sampler, batch_size=8, shuffle=True, **options)
    return itertools.chain.from_iterable(itertools.repeat(loader))


def sampled(make_layer, sampler, use_uva=False):
    g = random_graph(NODES, 600).to("cpu" if use_uva else "cuda")
    batches = batches_of(g, torch.arange(NODES).cuda(), sampler, device="cuda", use_uva=use_uva)
    return training(make_layer, lambda: next(batches)[-1])


def batched(make_layer, extras=lambda graph: ()):
    molecules = [random_graph(10, 20) for _ in range(8)]
    return training(make_layer, lambda: [dgl.batch(molecules).to("cuda")] * 4, extras)


def ten_relations():
    ends = {("a", f"r{r}", "a"): tuple(torch.randint(NODES, (2, 300))) for r in range(10)}
    return dgl.heterograph(ends, {"a": NODES}).to("cuda")


def sampling_relations():
    seeds = {"a": torch.arange(NODES).cuda()}
    return batches_of(ten_relations(), seeds, loading.NeighborSampler([2, 2])).__next__


def temporal():
    return loading.NeighborSampler([2, 2, 2], prefetch_node_feats=["x"], node_time="t")


def pinsage():
    g, seeds = random_graph(NODES, 600).to("cuda"), torch.arange(8).cuda()
    return functools.partial(dgl.sampling.RandomWalkNeighborSampler(g, 2, 0.5, 9, 3), seeds)


def relation_set():
    g, x = ten_relations(), torch.randn(NODES, WIDTH).cuda()
    layer = nn.HeteroGraphConv({name: sage() for name in g.etypes}).cuda()
    g.ndata["x"] = x

    def step():
        g.multi_update_all(dict.fromkeys(g.etypes, (fn.copy_u("x", "m"), fn.sum("m", "y"))), "sum")
        layer(g, {"a": x})["a"].sum().backward()

    return step


def user_functions():
    g = random_graph(NODES, 2000).to("cuda")
    g.ndata["x"] = x = torch.randn(NODES, 128).cuda().requires_grad_()

    def message(edges):
        return {"s": (edges.src["x"] * edges.dst["x"]).sum(-1, keepdim=True), "m": edges.src["x"]}

    def reduce(nodes):
        return {"y": (nodes.mailbox["s"].softmax(1) * nodes.mailbox["m"]).sum(1)}

    def step():
        g.update_all(message, reduce)
        torch.autograd.grad(g.ndata["y"].sum(), x)

    return step


def sage():
    return nn.SAGEConv(WIDTH, WIDTH, "mean")


def gat():
    return nn.GATConv(WIDTH, WIDTH // 2, 2)


def rgcn():
    return nn.RelGraphConv(WIDTH, WIDTH, 4)


def three_hops(kind=loading.NeighborSampler):
    return kind([2, 2, 2], prefetch_node_feats=["x"])


def links():
    negatives = loading.negative_sampler.Uniform(1)
    return loading.as_edge_prediction_sampler(three_hops(), "self", negative_sampler=negatives)


# name: (waits, what makes the step)
STEPS = {
    "gcn": (0, lambda: whole(lambda: nn.GraphConv(WIDTH, WIDTH))),
    "gat": (0, lambda: whole(gat)),
    "rgcn": (0, lambda: whole(rgcn, "edges")),
    "hgt": (0, lambda: whole(lambda: nn.HGTConv(WIDTH, WIDTH // 2, 2, 4, 4), "nodes", "edges")),
    "relation set": (0, relation_set),
    "user functions": (0, user_functions),
    "sampled sage": (3, lambda: sampled(sage, three_hops())),
    "sampled gat": (3, lambda: sampled(gat, three_hops())),
    "sampled sage, uva": (3, lambda: sampled(sage, three_hops(), use_uva=True)),
    "labor": (8, lambda: sampled(sage, three_hops(loading.LaborSampler))),
    "temporal": (4, lambda: sampled(sage, temporal())),
    "pinsage": (3, pinsage),
    "links": (6, lambda: sampled(sage, links())),
    "sampling 10 relations": (2, sampling_relations),
    "batched gin": (1, lambda: batched(lambda: nn.GINConv(torch.nn.Linear(WIDTH, WIDTH)))),
    "batched gcn": (1, lambda: batched(lambda: nn.GraphConv(WIDTH, WIDTH))),
    "batched rgcn": (2, lambda: batched(rgcn, lambda graph: [graph.edata["t"]])),
}


def count(stand_in, kind):
    return sum(number for (each, *_), number in stand_in.events.items() if each == kind)


def warm(stand_in, call):
    call()
    stand_in.events.clear()
    gc.disable()  # Releasing the pins of an earlier test would wait.
    try:
        call()
    finally:
        gc.enable()


@pytest.mark.parametrize(("most", "make_step"), STEPS.values(), ids=STEPS)
def test_a_warm_step_waits_little(stand_in, most, make_step):
    step = make_step()
    warm(stand_in, step)
    assert sum(stand_in.waits().values()) <= most, stand_in.waits()
    assert count(stand_in, "kernel") > 0 == stand_in.events["bytes", "host", ""]


def test_a_batch_of_small_graphs_goes_up_in_one_copy(stand_in):
    batch = dgl.batch([random_graph(10, 20) for _ in range(8)])
    batch.ndata["mask"], batch.edata["half"] = torch.arange(80) % 3 == 0, torch.rand(240, 3).half()
    stand_in.events.clear()
    moved = batch.to("cuda", non_blocking=True)
    assert (count(stand_in, "copy"), count(stand_in, "wait")) == (1, 0)
    got, want = ([g.edges(), {**g.ndata}, {**g.edata}, g.batch_num_edges()] for g in (moved, batch))
    torch.testing.assert_close(got, want, rtol=0, atol=0, check_device=False)
    assert moved.ndata["x"].untyped_storage().nbytes() == batch.ndata["x"].nbytes


def test_products_of_new_types_take_one_call_and_one_wait(stand_in):
    """The wait is for the check of the types."""
    a, b = torch.randn(500, 64).cuda(), torch.randn(20, 64, 64).cuda()
    warm(stand_in, lambda: dgl.ops.gather_mm(a, b, idx_b=torch.randint(20, (500,), device="cuda")))
    kernels = [what for kind, what, _ in stand_in.events if kind == "kernel"]
    assert kernels == ["compress", "typed_product"] and count(stand_in, "wait") == 1


def test_weighted_walks_bring_nothing_to_the_host(stand_in):
    g, seeds = random_graph(NODES, 600).to("cuda"), torch.arange(3).cuda()
    g.edata["w"] = torch.rand(g.num_edges()).cuda()
    warm(stand_in, lambda: dgl.sampling.random_walk(g, seeds, length=2, prob="w"))
    assert stand_in.events["bytes", "host", ""] == count(stand_in, "host kernel") == 0


@pytest.mark.parametrize("op", [dgl.ops.copy_e_sum, dgl.ops.edge_softmax])
def test_short_rows_take_one_launch(stand_in, op):
    ring = torch.arange(500)
    g, x = dgl.graph((ring, ring.roll(1))).to("cuda"), torch.ones(500, 4).cuda()
    warm(stand_in, lambda: op(g, x))
    # Launches are counted under the CUDA shim alone.
    assert max(count(stand_in, "launch"), count(stand_in, "kernel")) == 1


def test_ids_are_checked_again_after_a_write(gpu):
    g, layer = random_graph(NODES, 600).to(gpu), rgcn().to(gpu)
    x, types = g.ndata["x"], g.edata["t"]
    before = layer(g, x, types)
    types.copy_(3 - types)
    after = layer(g, x, types)
    assert not torch.allclose(before, after)
    torch.testing.assert_close(after, layer(g.cpu().to(gpu), x, types.clone()))
    types[0] = 4
    with pytest.raises(dgl.DGLError, match="out of range"):
        layer(g, x, types)


def test_a_write_that_torch_does_not_count_is_not_missed(stand_in):
    g, layer = random_graph(NODES, 600).to("cuda"), rgcn().cuda()
    layer(g, g.ndata["x"], g.edata["t"])
    g.edata["t"].data.zero_()
    with pytest.raises(RuntimeError, match="etypes was changed"):
        layer(g, g.ndata["x"], g.edata["t"])


def test_hints_do_not_hide_a_node_without_edges(gpu):
    g, layer = dgl.graph(([0, 1], [1, 2])).to(gpu), gat().to(gpu)
    block = loading.NeighborSampler([2]).sample(g, torch.tensor([0, 1], device=gpu))[2][0]
    for graph in (g, block):
        with pytest.raises(dgl.DGLError, match="in-degree"):
            layer(graph, torch.ones(graph.num_src_nodes(), WIDTH, device=gpu))
