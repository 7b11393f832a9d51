import pytest
import torch
from torch.testing import assert_close

import dgl
from dgl.dataloading import (
    CappedNeighborSampler,
    ClusterGCNSampler,
    DataLoader,
    LaborSampler,
    MultiLayerFullNeighborSampler,
    NeighborSampler,
    SAINTSampler,
    ShaDowKHopSampler,
)
from loader_cases import assert_edges_of, plain

SEEDS = torch.tensor([7, 3, 50])


def induced_edges(g, nodes):
    src, dst = g.edges()
    return (torch.isin(src, nodes) & torch.isin(dst, nodes)).nonzero().flatten().tolist()


@pytest.mark.parametrize("kind", [NeighborSampler, LaborSampler])
def test_blocks_chain_from_the_inputs_to_the_seeds(g, idtype, kind):
    g = g.astype(idtype)
    inputs, outputs, (outer, inner) = kind([2, 4]).sample(g, SEEDS.to(idtype))
    assert torch.equal(inputs, outer.srcdata[dgl.NID])
    assert torch.equal(outer.dstdata[dgl.NID], inner.srcdata[dgl.NID])
    assert outputs.tolist() == inner.dstdata[dgl.NID].tolist() == SEEDS.tolist()
    assert torch.equal(outer.srcdata["x"], g.ndata["x"][inputs])
    for block, fanout in ((outer, 2), (inner, 4)):
        assert block.idtype == idtype
        assert_edges_of(block, g)
        assert torch.equal(block.edata["w"], block.edata[dgl.EID].float())
        if kind is NeighborSampler:
            want = g.in_degrees(block.dstdata[dgl.NID]).clamp(max=fanout)
            assert torch.equal(block.in_degrees(), want)


@pytest.mark.parametrize("kind", [NeighborSampler, LaborSampler])
def test_outward_blocks_bring_the_successors_to_the_seeds(kind):
    g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    inputs, _, (block,) = kind([-1], edge_dir="out").sample(g, torch.tensor([1]))
    assert sorted(inputs[block.edges()[0]].tolist()) == [2, 3]
    assert sorted(block.edata[dgl.EID].tolist()) == [1, 2]


def test_full_neighbourhoods_give_the_whole_graph_s_output_and_gradient(g, idtype):
    g = g.astype(idtype)
    g.ndata["h"] = h = torch.randn(60, 3, requires_grad=True)
    first, second = dgl.nn.SAGEConv(3, 5, "mean"), dgl.nn.SAGEConv(5, 2, "mean")
    _, _, blocks = MultiLayerFullNeighborSampler(2).sample_blocks(g, SEEDS.to(idtype))
    got = second(blocks[1], first(blocks[0], blocks[0].srcdata["h"]))
    want = second(g, first(g, h))[SEEDS]
    assert_close(got, want)
    assert_close(torch.autograd.grad(got.sum(), h), torch.autograd.grad(want.sum(), h))


@pytest.mark.parametrize("option", ["prob", "mask"])
def test_edges_without_weight_are_never_drawn(g, option):
    even = torch.arange(800) % 2 == 0
    g.edata["p"] = even if option == "mask" else even.float()
    _, _, (block,) = NeighborSampler([3], **{option: "p"}).sample(g, g.nodes())
    assert block.num_edges() > 100
    assert even[block.edata[dgl.EID]].all()


@pytest.mark.parametrize("kind", [NeighborSampler, LaborSampler])
def test_fanouts_by_relation(shop, kind):
    fanout = {"buys": 2, "sold": -1, "knows": 0, "marks": 1}
    seeds = {"user": torch.tensor([4, 2])}
    inputs, outputs, blocks = kind([fanout, fanout]).sample(shop, seeds)
    assert plain(outputs) == plain(seeds)
    assert set(inputs) == {"user", "item", "tag"}
    assert blocks[1].num_edges("sold") == shop.in_degrees(seeds["user"], "sold").sum()
    for block in blocks:
        assert block.num_edges("knows") == 0
        assert_edges_of(block, shop)


def test_labor_weights_make_the_mean_unbiased(g):
    g.edata["p"] = torch.rand(800) + 0.5
    g.ndata["h"] = torch.rand(60)
    sampler = LaborSampler([6], prob="p", importance_sampling=1)
    total = 0
    for _ in range(150):
        (block,) = sampler.sample(g, SEEDS)[2]
        total += dgl.ops.u_mul_e_mean(block, block.srcdata["h"], block.edata["edge_weights"])
    want = dgl.ops.u_mul_e_sum(g, g.ndata["h"], g.edata["p"]) / dgl.ops.copy_e_sum(g, g.edata["p"])
    assert_close(total / 150, want[SEEDS], atol=0.04, rtol=0)


def test_labor_gives_relations_without_probabilities_a_weight_of_one(shop):
    (block,) = LaborSampler([-1], prob="w").sample(shop, {"item": torch.tensor([0])})[2]
    assert block.edges["marks"].data["edge_weights"].tolist() == [1, 1]


def test_labor_dependencies_repeat_neighbours():
    g = dgl.rand_graph(400, 6000)

    def overlap(first, second):
        first, second = (set(block.edata[dgl.EID].tolist()) for block in (first, second))
        return len(first & second) / len(first)

    def across_batches(**options):
        loader = DataLoader(g, g.nodes().repeat(9), LaborSampler([3], **options), batch_size=400)
        blocks = [batch[2][0] for batch in loader]
        return overlap(blocks[0], blocks[1]), overlap(blocks[0], blocks[8])

    near, far = across_batches(batch_dependency=8)
    assert near > 0.7 > 0.5 > max(far, *across_batches())
    assert overlap(*LaborSampler([3, 3], layer_dependency=True).sample(g, g.nodes())[2]) == 1
    assert overlap(*LaborSampler([3, 3]).sample(g, g.nodes())[2]) < 0.5


def test_shadow_gives_the_induced_subgraph_less_the_excluded_edges(g, idtype):
    g = g.astype(idtype)
    excluded = torch.arange(0, 800, 3)
    inputs, _, sub = ShaDowKHopSampler([2, 2]).sample(g, SEEDS, excluded)
    assert inputs[:3].tolist() == SEEDS.tolist()
    assert 3 < len(inputs) <= 27
    assert sorted(sub.edata[dgl.EID].tolist()) == [e for e in induced_edges(g, inputs) if e % 3]
    assert torch.equal(sub.ndata["y"], -inputs.long())
    assert_edges_of(sub, g)


def test_the_cap_bounds_each_hop(g, shop):
    inputs, _, sub = CappedNeighborSampler([-1, -1], 5, False).sample(g, SEEDS)
    assert inputs[:3].tolist() == SEEDS.tolist()
    assert len(inputs.unique()) == len(inputs) == 13
    assert sorted(sub.edata[dgl.EID].tolist()) == induced_edges(g, inputs)
    _, _, sub = CappedNeighborSampler([-1, -1], 3, True).sample(shop, {"item": torch.tensor([0])})
    assert sub.num_nodes() == 7
    assert_edges_of(sub, shop)


@pytest.mark.parametrize(("upsample", "share"), [(False, 4 / 104), (True, 2 / 12)])
def test_rare_types_are_upsampled(upsample, share):
    star = dgl.heterograph(
        {("many", "a", "hub"): (range(100), [0] * 100), ("few", "b", "hub"): (range(4), [0] * 4)}
    )
    sampler = CappedNeighborSampler([-1], 1, upsample)
    rare = sum(len(sampler.sample(star, {"hub": [0]})[0]["few"]) for _ in range(300))
    assert rare / 300 == pytest.approx(share, abs=0.06)


@pytest.mark.parametrize(
    ("mode", "budget", "want"),
    [
        ("node", 1, [3 / 7, 1 / 7, 1 / 7, 1 / 7, 1 / 7]),
        ("edge", 1, [2 / 3, 2 / 9, 2 / 9, 5 / 9, 1 / 3]),
        ("walk", (1, 1), [1 / 5, 4 / 15, 4 / 15, 4 / 15, 2 / 5]),
    ],
)
def test_saint_draws_nodes_as_often_as_it_should(mode, budget, want):
    g = dgl.graph(([0, 0, 0, 3], [1, 2, 3, 4]))
    sampler = SAINTSampler(mode, budget)
    drawn = torch.cat([sampler.sample(g, None).ndata[dgl.NID] for _ in range(1000)])
    assert_close(drawn.bincount() / 1000, torch.tensor(want), atol=0.06, rtol=0)


@pytest.mark.parametrize(("mode", "budget"), [("node", 20), ("edge", 9), ("walk", (4, 3))])
def test_saint_follows_the_graph_that_it_is_given(g, shop, idtype, mode, budget):
    sampler = SAINTSampler(mode, budget)
    for parent in (g.astype(idtype), shop.astype(idtype)):
        sub = sampler.sample(parent, None)
        assert 0 < sub.num_nodes() <= 20
        assert_edges_of(sub, parent)


def test_clusters_cover_the_graph_once(g, shop):
    sampler = ClusterGCNSampler(g, 6, None, prefetch_ndata=["x"])
    subs = list(DataLoader(g, torch.arange(6), sampler, batch_size=2, shuffle=True))
    assert sorted(torch.cat([sub.ndata["x"][:, 0] for sub in subs]).tolist()) == list(range(60))
    assert sorted(subs[0].edata[dgl.EID].tolist()) == induced_edges(g, subs[0].ndata[dgl.NID])
    subs = list(DataLoader(shop, torch.arange(3), ClusterGCNSampler(shop, 3, None)))
    assert sum(sub.num_nodes("item") for sub in subs) == 12
    assert_edges_of(subs[0], shop)
    with pytest.raises(dgl.DGLError, match="out of range"):
        sampler.sample(g, [6])
    with pytest.raises(dgl.DGLError, match="for 60 nodes"):
        sampler.sample(shop, [0])


def test_the_cluster_cache_serves_only_its_own_graph(g, tmp_path, monkeypatch):
    path = tmp_path / "new" / "clusters.pkl"
    ClusterGCNSampler(dgl.rand_graph(60, 800), 4, path)
    made = ClusterGCNSampler(g, 4, path).partition_node_ids
    assert torch.equal(made, ClusterGCNSampler(g, 4, None).partition_node_ids)
    monkeypatch.setattr("edgewise.dataloading.cluster_gcn.metis_partition_assignment", None)
    assert torch.equal(made, ClusterGCNSampler(g, 4, path).partition_node_ids)


def test_a_file_that_is_no_cluster_cache_is_left_alone(g, tmp_path):
    path = tmp_path / "clusters.pkl"
    path.write_bytes(b"the user's own")
    with pytest.warns(dgl.DGLWarning, match="neither used nor replaced"):
        assert len(ClusterGCNSampler(g, 4, path).partition_offset) == 5
    assert path.read_bytes() == b"the user's own"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: NeighborSampler(5), "one per layer"),
        (lambda: NeighborSampler([5], prob="p", mask="m"), "not both"),
        (lambda: NeighborSampler([5], edge_dir="both"), "edge_dir"),
        (lambda: LaborSampler([5], batch_dependency=0), "batch_dependency"),
        (lambda: SAINTSampler("walk", 5), r"\(roots, steps\)"),
        (lambda: SAINTSampler("edge", 5).sample(dgl.graph(([], [])), None), "empty"),
    ],
)
def test_bad_settings_are_refused(call, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        call()
