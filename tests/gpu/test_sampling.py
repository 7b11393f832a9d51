"""The sampling kernels. Those that take `device` also run on the CPU, and so under the shim."""

import pytest
import torch

import dgl
from dgl.sampling.blocks import sample_block
from edgewise._kernels.sampling.gather import gather_natively, gather_rows

OPTIONS = [
    {"fanout": 3},
    {"fanout": 60},
    {"fanout": -1, "prob": "mask"},
    {"fanout": 4, "replace": True},
    {"fanout": 4, "prob": "w"},
    {"fanout": 4, "prob": "w", "replace": True},
    {"fanout": 4, "exclude_edges": range(0, 3000, 3), "edge_dir": "out"},
]
# Of the CPU's draws. The shim has no CPU back end beside it to compare with.
CHECKSUMS = [61887584, 5174943034, 4340065111, 112051866, 125309298, 124131728, 113963451]


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    return torch.device(request.param)


@pytest.fixture(params=[torch.int32, torch.int64], ids=["int32", "int64"])
def g(request):
    edges = torch.arange(3000)
    g = dgl.graph((edges * 37 % 101, (edges * 7919 % 997) ** 2 // 10_000), idtype=request.param)
    g.ndata["x"] = torch.randn(101, 3)
    g.edata["w"] = (edges % 5).float()
    g.edata["mask"] = edges % 5 > 0
    return g


def draw(g, options, **more):
    with dgl.random.stream(0):
        block = sample_block(g, range(100, -1, -1), **options, **more)
    return [*block.edges(), block.edata[dgl.EID], block.edata["w"], block.srcdata["x"]]


@pytest.mark.parametrize(("options", "checksum"), [*zip(OPTIONS, CHECKSUMS, strict=True)])
def test_every_back_end_draws_the_same_edges(g, device, options, checksum):
    ids = draw(g.to(device), options)[2].cpu().long()
    assert (ids * torch.arange(len(ids))).sum() == checksum


def test_relations_are_sampled_together_as_each_is_alone(g, device):
    ends = g.edges()
    sizes = {"none": 0, "few": 5, "all": 3000}
    edges = {("a", name, "a"): (ends[0][:n], ends[1][:n]) for name, n in sizes.items()}
    typed = dgl.heterograph(edges | {("a", "other", "b"): ends}, {"a": 101, "b": 101}).to(device)
    seeds = {"a": range(100, -1, -1), "b": [7, 0]}
    got = typed.sample_neighbors(seeds, -1)
    for _, name, ntype in typed.canonical_etypes:
        want = typed.in_edges(seeds[ntype], "eid", name)
        assert got.edges[name].data[dgl.EID].equal(want)


def test_topk_and_tags(g, device):
    g = g.to(device)
    best = g.select_topk(2, "w", [0]).edata["w"]
    assert best.tolist() == [4, 4]
    tagged = dgl.sort_csc_by_tag(g, torch.arange(101) % 3)
    assert (tagged.sample_neighbors_biased([0, 1], 5, [0, 1, 0]).edges()[0] % 3).tolist() == [
        1
    ] * 10


def test_faults_reach_the_host(g, device):
    g.edata["w"][0] = -1
    for seeds, cause in (([0], "probability"), ([101], "out of range")):
        with pytest.raises(dgl.DGLError, match=cause):
            g.to(device).sample_neighbors(seeds, 2, prob="w")


@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.float32, torch.complex128])
@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 34)])
def test_rows_of_any_size_are_gathered(device, dtype, shape):
    source = (torch.randint(3, (51, *shape)).to(dtype).to(device))[1:]
    ids = torch.randint(50, (70,), dtype=torch.int32, device=device)
    assert gather_natively(source, ids).equal(source[ids])


@pytest.mark.parametrize("options", OPTIONS)
def test_blocks_match_the_cpus(g, gpu, options):
    want = [tensor.to(gpu) for tensor in draw(g, options)]
    torch.testing.assert_close(draw(g.to(gpu), options), want)
    torch.testing.assert_close(draw(g, options, use_uva=True, device=gpu), want)
    torch.testing.assert_close(draw(g.pin_memory_(), options, use_uva=True), want)


def test_pinned_rows_go_straight_to_the_gpu(gpu):
    source, ids = torch.randn(1000, 100), torch.randint(1000, (5000,))
    for held in (source, source.pin_memory()):
        assert gather_rows(held, ids.to(gpu)).equal(source[ids].to(gpu))


@pytest.mark.parametrize(
    "call",
    [
        lambda g: g.subgraph([7, 0, 3, 40]).edges("all"),
        lambda g: g.edge_subgraph([9, 2, 500]).ndata["x"],
        lambda g: g.khop_out_subgraph([5], 1)[0].edata[dgl.EID],
        lambda g: dgl.to_block(g.in_subgraph([3, 1]), [3, 1]).srcdata["x"],
        lambda g: g.sample_labors([0, 5], 4, prob="w", importance_sampling=1)[1],
        lambda g: dgl.sampling.random_walk(g, [0, 5], length=9, prob="w", return_eids=True),
        lambda g: dgl.sampling.node2vec_random_walk(g, [0, 5], 2, 0.5, 9),
        lambda g: dgl.sampling.RandomWalkNeighborSampler(g, 2, 0.5, 9, 3)([0, 5]).edges(),
        lambda g: g.global_uniform_negative_sampling(20),
    ],
)
def test_subgraphs_and_other_samplers_take_cuda_graphs(g, gpu, call):
    with dgl.random.stream(0):
        want = call(g)
    with dgl.random.stream(0):
        got = call(g.to(gpu))
    torch.testing.assert_close(got, want, check_device=False)
    assert got[0].device == gpu
