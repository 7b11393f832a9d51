"""A large int64 graph is sampled from int32 rows, and nothing that a program sees shows it."""

import copy
import pickle

import pytest
import torch
from torch.testing import assert_close as close

import dgl
from compact_cases import EDGES, NODES, communities, reorder_at_once
from dgl import dataloading, sampling
from edgewise._kernels import compact_rows

SEEDS = torch.arange(0, NODES, 3)
ROW_BYTES = 4 * (NODES + 1)


@pytest.fixture(autouse=True)
def _every_graph_is_large(monkeypatch):
    monkeypatch.setattr(compact_rows, "LEAST_EDGES", 0)


def graph():
    g = dgl.graph(communities(), num_nodes=NODES)
    g.edata["w"] = torch.rand(EDGES, generator=torch.Generator().manual_seed(0))
    return g


def blocks(sampler, **options):
    return lambda g: sampler.sample(g, SEEDS, **options)[2]


def first_block(g):
    return dataloading.NeighborSampler([4]).sample(g, SEEDS)[2][0]


SAMPLES = {
    "uniform": lambda g: [g.sample_neighbors(SEEDS, 4)],
    "out": lambda g: [g.sample_neighbors(SEEDS, 4, edge_dir="out")],
    "all": lambda g: [g.sample_neighbors(SEEDS, -1)],
    "with replacement": lambda g: [g.sample_neighbors(SEEDS, 70, replace=True)],
    "weighted": lambda g: [g.sample_neighbors(SEEDS, 4, prob="w")],
    "excluded": lambda g: [g.sample_neighbors(SEEDS, 4, exclude_edges=torch.arange(0, EDGES, 2))],
    "largest": lambda g: [sampling.select_topk(g, 3, "w", SEEDS)],
    "blocks": blocks(dataloading.NeighborSampler([4, 20])),
    "excluded from blocks": blocks(dataloading.NeighborSampler([4, 4]), exclude_eids=SEEDS * 7),
    "weighted blocks": blocks(dataloading.NeighborSampler([4, 4], prob="w")),
    "whole blocks": blocks(dataloading.MultiLayerFullNeighborSampler(2)),
}


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_samples_are_those_of_the_full_format(sample):
    def drawn(g):
        dgl.seed(1)
        return [(each.edges(), dict(each.edata), dict(each.srcdata)) for each in sample(g)]

    compact, full = graph(), graph()
    full.create_formats_()
    close(drawn(compact), drawn(full), rtol=0, atol=0)
    assert sum(compact.memory_usage().formats.values()) == 24 * EDGES + ROW_BYTES


DERIVED = {
    "itself": lambda block: block,
    "clone": lambda block: block.clone(),
    "deep copy": copy.deepcopy,
    "pickle": lambda block: pickle.loads(pickle.dumps(block)),
    "graph": dgl.block_to_graph,
    "some edges": lambda block: dgl.edge_subgraph(
        dgl.block_to_graph(block), torch.arange(0, 50, 2), store_ids=False
    ),
    "fewer edges": lambda block: dgl.remove_edges(dgl.block_to_graph(block), torch.arange(5)),
}


@pytest.mark.parametrize("derive", DERIVED.values(), ids=DERIVED)
def test_unread_edge_ids_keep_the_type_of_the_graph(derive):
    g = graph()
    made = derive(first_block(g))
    assert made.edge_attr_schemes()[dgl.EID].dtype == torch.int64
    weights, ids = made.edata["w"], made.edata[dgl.EID]
    assert ids.dtype == torch.int64
    assert weights.equal(g.edata["w"][ids])


class OfAnotherGraph:
    """A worker's graph of its own has no full format, and the main process lacks its ids."""

    def sample(self, _g, _seeds):
        return first_block(graph())


def test_edge_ids_arrive_from_a_worker():
    (block,) = dataloading.DataLoader(
        graph(), SEEDS, OfAnotherGraph(), batch_size=99, num_workers=1
    )
    assert block.edata[dgl.EID].dtype == torch.int64
    assert block.edata["w"].equal(graph().edata["w"][block.edata[dgl.EID]])


def test_a_block_outlives_the_compact_rows():
    g = graph()
    block = first_block(g)
    g.create_formats_()
    assert g.edges()[0][block.edata[dgl.EID]].equal(block.srcdata[dgl.NID][block.edges()[0]])


@pytest.mark.parametrize("seed", [-1, NODES, 2**32 + 1])
def test_a_seed_does_not_wrap_into_range(seed):
    with pytest.raises(dgl.DGLError, match=f"id {seed}"):
        graph().sample_neighbors([seed], 4)


def test_samples_and_sums_share_the_rows():
    g = graph()
    first_block(g)
    with dgl.trace() as trace:
        dgl.ops.u_mul_e_sum(g, torch.ones(NODES), g.edata["w"])
        first_block(g)
    assert not any(record.conversions for record in trace.records)


def test_rows_in_community_order_are_not_sampled(monkeypatch):
    reorder_at_once(monkeypatch)
    g, x = graph(), torch.randn(NODES, 2)

    def step():
        dgl.seed(1)
        return first_block(g).edata[dgl.EID], dgl.ops.copy_u_sum(g, x)

    close(step(), step(), rtol=0, atol=0)
    assert g.memory_usage().plans["csc in node order"] == ROW_BYTES + 4 * EDGES
    want = torch.zeros_like(x).index_add(0, g.edges()[1], x[g.edges()[0]] * g.edata["w"][:, None])
    close(dgl.ops.u_mul_e_sum(g, x, g.edata["w"]), want)
