import pytest
import torch

import dgl
from dgl.dataloading import (
    DataLoader,
    EdgeCollator,
    EdgeDataLoader,
    LaborSampler,
    NeighborSampler,
    NodeCollator,
    NodeDataLoader,
    ShaDowKHopSampler,
    SpotTarget,
    as_edge_prediction_sampler,
    negative_sampler,
)
from loader_cases import Echo, assert_edges_of, plain

EDGES = torch.tensor([9, 405, 2])
REVERSE = torch.arange(800).roll(400)
EVERYTHING = NeighborSampler([-1])


def left_out(g, block, etype=None):
    nodes = block.dstnodes[g.to_canonical_etype(etype)[2]].data[dgl.NID]
    kept = block.edges[g.to_canonical_etype(etype)].data[dgl.EID]
    return set(g.in_edges(nodes, "eid", etype).tolist()) - set(kept.tolist())


def test_pairs_and_negatives_share_the_last_block_s_nodes(g, idtype):
    g = g.astype(idtype)
    sampler = as_edge_prediction_sampler(
        NeighborSampler([2, 2]), negative_sampler=negative_sampler.Uniform(4), prefetch_labels=["w"]
    )
    inputs, pairs, negatives, blocks = next(iter(DataLoader(g, EDGES, sampler, batch_size=3)))
    nodes = blocks[-1].dstdata[dgl.NID]
    assert plain(pairs.ndata[dgl.NID]) == plain(negatives.ndata[dgl.NID]) == plain(nodes)
    assert plain(pairs.edata[dgl.EID]) == plain(pairs.edata["w"]) == plain(EDGES)
    assert_edges_of(pairs, g)
    assert torch.equal(nodes[negatives.edges()[0]], g.find_edges(EDGES)[0].repeat_interleave(4))
    assert torch.equal(inputs, blocks[0].srcdata[dgl.NID])
    assert torch.equal(pairs.ndata["y"], -nodes.long())


@pytest.mark.parametrize("inner", [EVERYTHING, LaborSampler([-1])], ids=["neighbor", "labor"])
@pytest.mark.parametrize(
    ("exclude", "want"),
    [
        (None, set()),
        ("self", {9, 405, 2}),
        ("reverse_id", {9, 405, 2, 409, 5, 402}),
        (lambda ids: ids[:1], {9}),
    ],
)
def test_exclusion(g, inner, exclude, want):
    _, _, (block,) = as_edge_prediction_sampler(inner, exclude, REVERSE).sample(g, EDGES)
    assert left_out(g, block) == want


def test_excluded_edges_leave_the_fanout_to_the_others():
    g = dgl.graph((torch.arange(1, 41), torch.zeros(40, dtype=torch.int64)))
    sampler = as_edge_prediction_sampler(NeighborSampler([3]), "self")
    assert sorted(sampler.sample(g, torch.arange(37))[2][0].edata[dgl.EID].tolist()) == [37, 38, 39]


def test_reverse_types_when_both_directions_are_in_the_batch(shop, idtype):
    shop = shop.astype(idtype)
    sampler = as_edge_prediction_sampler(
        EVERYTHING,
        "reverse_types",
        reverse_etypes={"buys": "sold", "sold": "buys"},
        negative_sampler=negative_sampler.GlobalUniform(2),
    )
    seeds = {"buys": torch.tensor([1, 2]), ("item", "sold", "user"): torch.tensor([7])}
    _, pairs, negatives, (block,) = sampler.sample(shop, seeds)
    assert left_out(shop, block, "buys") == left_out(shop, block, "sold") == {1, 2, 7}
    assert left_out(shop, block, "knows") == set()
    assert_edges_of(pairs, shop)
    assert [negatives.num_edges(e) for e in ("buys", "sold", "knows")] == [4, 2, 0]
    ids, (src, dst) = negatives.ndata[dgl.NID], negatives.edges(etype="buys")
    assert not shop.has_edges_between(ids["user"][src], ids["item"][dst], "buys").any()


def test_reverse_ids_by_relation(shop):
    sampler = as_edge_prediction_sampler(EVERYTHING, "reverse_id", {"knows": torch.arange(50)})
    assert left_out(shop, sampler.sample(shop, {"knows": [3]})[2][0], "knows") == {3}
    with pytest.raises(dgl.DGLError, match="reverse_eids has length 0"):
        sampler.sample(shop, {"buys": [3]})


def test_subgraph_samplers_exclude_too(g):
    sampler = as_edge_prediction_sampler(ShaDowKHopSampler([3]), "reverse_id", REVERSE)
    _, pairs, sub = sampler.sample(g, EDGES)
    assert torch.equal(sub.ndata[dgl.NID][: pairs.num_nodes()], pairs.ndata[dgl.NID])
    assert not torch.isin(sub.edata[dgl.EID] % 400, EDGES % 400).any()


def test_spot_target_excludes_only_edges_at_a_node_of_low_degree():
    g = dgl.graph(([0, 1, 2, 0], [1, 0, 0, 1]))
    assert SpotTarget(g, "self", 2)(torch.tensor([0, 2])).tolist() == [2]


def test_uniform_negatives_cover_the_destination_type(shop):
    pairs = negative_sampler.Uniform(30)(shop, {"buys": torch.arange(200)})
    counts = pairs["user", "buys", "item"][1].bincount()
    assert len(counts) == 12
    assert (counts - 500).abs().max() < 90


def test_a_negative_sampler_may_be_any_function(g):
    def sampler(pairs):
        return as_edge_prediction_sampler(EVERYTHING, negative_sampler=lambda g, ids: pairs)

    negatives = sampler(([1, 2], [58, 59])).sample(g, EDGES)[2]
    assert negatives.ndata[dgl.NID][negatives.edges()[1]].tolist() == [58, 59]
    with pytest.raises(dgl.DGLError, match="negative destinations holds the id 60"):
        sampler(([1], [60])).sample(g, EDGES)


def test_the_older_loaders_and_collators_give_the_same_batches(g, shop):
    def through(collator):
        return torch.utils.data.DataLoader(collator.dataset, 2, collate_fn=collator.collate)

    nodes = {"user": torch.arange(3), "item": torch.arange(2)}
    want = plain(DataLoader(shop, nodes, EVERYTHING, batch_size=2))
    assert plain(NodeDataLoader(shop, nodes, EVERYTHING, batch_size=2)) == want
    assert plain(NodeDataLoader(g=shop, nids=nodes, block_sampler=EVERYTHING, batch_size=2)) == want
    assert plain(through(NodeCollator(shop, nodes, EVERYTHING))) == want

    options = {"exclude": "reverse_id", "reverse_eids": REVERSE}
    sampler = as_edge_prediction_sampler(EVERYTHING, **options)
    want = plain(DataLoader(g, EDGES, sampler, batch_size=2))
    assert plain(EdgeDataLoader(g, EDGES, EVERYTHING, batch_size=2, **options)) == want
    assert plain(through(EdgeCollator(g, EDGES, EVERYTHING, **options))) == want


@pytest.mark.parametrize("workers", [0, 1])
def test_blocks_may_come_from_another_graph(g, workers):
    other = dgl.rand_graph(60, 300)
    other.edata["w"] = -torch.arange(300.0)
    sampler = NeighborSampler([2], prefetch_edge_feats=["w"])
    loader = EdgeDataLoader(g, EDGES, sampler, g_sampling=other, batch_size=3, num_workers=workers)
    ((_, pairs, (block,)),) = loader
    assert_edges_of(pairs, g)
    assert_edges_of(block, other)
    assert torch.equal(block.edata["w"], -block.edata[dgl.EID].float())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((EVERYTHING, "reverse"), "exclude must be"),
        ((EVERYTHING, "reverse_id"), "needs reverse_eids"),
        ((EVERYTHING, "reverse_types"), "needs reverse_etypes"),
        ((Echo(),), "exclude_eids"),
    ],
)
def test_bad_settings_are_refused(arguments, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        as_edge_prediction_sampler(*arguments)
