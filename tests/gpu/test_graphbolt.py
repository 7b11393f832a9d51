"""GraphBolt and temporal sampling stay on the device."""

import pytest
import torch

import dgl
import dgl.graphbolt as gb
from edgewise._kernels.sampling.neighbors import Request, Rule
from edgewise._kernels.sampling.race import Race, race_neighbors
from edgewise.structure.topology import topology_of
from op_cases import random_edges


@pytest.fixture
def g():
    """Its rows run from empty ones to one of several hundred edges."""
    edges = random_edges(40, 38, 900, skew=3)
    g = dgl.graph((edges.src, edges.dst), num_nodes=40)
    g.ndata["t"], g.edata["t"] = torch.randint(10, (40,)), torch.rand(900) * 10
    g.edata["w"] = torch.rand(900).mul(3).floor()
    return g


def raced(g, device, rule, prob=None, window=6, **options):
    """The picks of all nodes at the time 7."""
    seeds = g.nodes().to(device)
    times = [torch.full_like(seeds, time) for time in (7, window)]
    race = Race(*times, g.ndata["t"], g.edata["t"], **options)
    request = Request(topology_of(g).relation(), seeds, rule._replace(weights=g.edata.get(prob)))
    picks = race_neighbors(request, "csc", race, "race")
    assert picks.nodes.device == seeds.device
    return picks.offsets.cpu(), picks.nodes.cpu(), picks.edge_ids().cpu()


RULES = [Rule(-1), Rule(0), Rule(2, key=5), Rule(9, key=6), Rule(2**62)]
RULES += [Rule(4, "replace", 5), Rule(70, "replace", 2**64 - 3), Rule(-1, "replace")]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule.fanout} {rule.choice}")
@pytest.mark.parametrize(("prob", "window"), [(None, 9), (None, 3), ("w", 6)])
def test_temporal_picks_are_the_cpus(gpu, g, rule, prob, window):
    """In a wide window a hub's blind draws succeed, and in a narrow one they mostly fail."""
    want = raced(g, "cpu", rule, prob, window)
    torch.testing.assert_close(raced(g.to(gpu), gpu, rule, prob, window), want)


@pytest.mark.parametrize("is_pinned", [False, True])
def test_times_may_stay_on_the_host(gpu, g, is_pinned):
    g, rule = g.int(), Rule(3, key=1)
    want = raced(g, "cpu", rule)
    torch.testing.assert_close(raced(g.pin_memory_() if is_pinned else g, gpu, rule), want)


@pytest.mark.parametrize("choice", ["distinct", "replace"])
@pytest.mark.parametrize("prob", [None, "w"])
def test_shared_luck_picks_the_cpus_nodes(gpu, g, choice, prob):
    """Parallel edges tie, so their ids may differ."""
    rule, luck = Rule(3, choice, 2**64 - 3), {"progress": 0.4, "next_key": 2**63 + 9}
    got, want = (
        raced(g.to(device), device, rule, prob, shares_luck=True, **luck) for device in (gpu, "cpu")
    )
    torch.testing.assert_close(got[:2], want[:2])


def test_a_race_refuses_bad_weights_and_seeds(gpu, g):
    g.ndata["t"][:], g.edata["t"][:], g.edata["w"][-1] = 5, 5, torch.inf
    with pytest.raises(dgl.DGLError, match="negative, NaN or infinite"):
        raced(g.to(gpu), gpu, Rule(1), "w")
    request = Request(topology_of(g.to(gpu)).relation(), torch.tensor([40], device=gpu), Rule(1))
    with pytest.raises(dgl.DGLError, match="40, which is out of range"):
        race_neighbors(request, "csc", Race(), "race")


@pytest.mark.parametrize("replace", [False, True])
def test_a_temporal_sampler_gives_the_cpus_blocks(gpu, g, replace):
    def sampled(g):
        sampler = dgl.dataloading.NeighborSampler([2, 3], replace=replace, node_time="t")
        with dgl.random.stream(0):
            blocks = sampler.sample(g, g.nodes()[:9])[2]
        return [(*each.edges(), each.edata[dgl.EID], each.srcdata[dgl.NID]) for each in blocks]

    torch.testing.assert_close(sampled(g.to(gpu)), sampled(g), check_device=False)


@pytest.mark.parametrize("is_pinned", [False, True])
@pytest.mark.parametrize(
    ("stage", "replace"),
    [("sample_neighbor", False), ("sample_layer_neighbor", False), ("sample_layer_neighbor", True)],
)
def test_a_pipeline_stays_on_the_device(stand_in, g, stage, replace, is_pinned):
    graph, x = gb.from_dglgraph(g, is_homogeneous=True), torch.randn(40, 3)
    feature = gb.TorchBasedFeature(x if is_pinned else x.cuda())
    graph = graph.pin_memory_() if is_pinned else graph.to("cuda")
    store = gb.BasicFeatureStore(
        {("node", None, "x"): feature.pin_memory_() if is_pinned else feature}
    )
    pipe = gb.ItemSampler(gb.ItemSet(torch.arange(16), names="seeds"), 8).copy_to("cuda")
    pipe = getattr(pipe, stage)(graph, [2, 2], replace=replace).fetch_feature(store, ["x"])
    list(pipe)
    x += is_pinned  # which a pinned feature must show
    stand_in.events.clear()
    batches = [(each.node_features["x"], each.input_nodes, each.blocks) for each in pipe]
    assert stand_in.events["bytes", "host", ""] == 0
    assert not [key for key in stand_in.events if key[0] == "host kernel"]
    for rows, nodes, blocks in batches:
        assert rows.is_cuda and blocks[0].device == rows.device
        assert rows.cpu().equal(x[nodes.cpu()])
