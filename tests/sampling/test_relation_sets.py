"""Sampling and block building on all relations at once."""

import collections
import pickle

import pytest
import torch

import dgl
from dgl.sampling.blocks import frontier_block, sample_block
from edgewise._kernels.backend import core
from edgewise.structure.topology import topology_of


def typed_graph(idtype=torch.int64):
    sizes = {"a": 20, "b": 7, "c": 3}
    ends = [(u, v) for u in sizes for v in sizes] * 3
    edges = {
        (u, f"r{i}", v): (torch.randint(sizes[u], (3 * i,)), torch.randint(sizes[v], (3 * i,)))
        for i, (u, v) in enumerate(ends)
    }
    return dgl.heterograph(edges, sizes, idtype)


def contents(block):
    nodes = [block.srcnodes[ntype].data[dgl.NID].tolist() for ntype in block.srctypes]
    edges = []
    for etype in block.canonical_etypes:
        src, dst = block.edges(etype=etype)
        edges.append([src.tolist(), dst.tolist(), block.edges[etype].data[dgl.EID].tolist()])
    return nodes, edges


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_a_sampled_block_is_the_block_of_the_sampled_edges(backend, idtype):
    g, seeds = typed_graph(idtype).to(backend), {"a": [3, 0, 19], "c": [2]}
    options = {"fanout": dict(zip(g.etypes, [2, -1, 0] * 9, strict=True))}
    options["exclude_edges"] = {"r18": range(0, 54, 2), "r20": [1]}
    dgl.seed(1)
    block = sample_block(g, seeds, **options)
    dgl.seed(1)
    assert contents(block) == contents(frontier_block(g.sample_neighbors(seeds, **options), seeds))
    for u, name, v in g.canonical_etypes:
        src, dst = block.edges(etype=name)
        want = g.find_edges(block.edges[name].data[dgl.EID], name)
        assert block.srcnodes[u].data[dgl.NID][src].equal(want[0])
        assert block.dstnodes[v].data[dgl.NID][dst].equal(want[1])


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("fanout", [4, 70, -1])
@pytest.mark.parametrize("spread", [1, 2000], ids=["dense ids", "hashed ids"])
def test_numbering_behind_the_picks_gives_the_block_of_one_thread(spread, fanout, idtype):
    sizes = {"a": 3000, "b": 900, "c": 5}
    etypes = [("a", "aa", "a"), ("b", "ba", "a"), ("a", "ab", "b"), ("a", "ac", "c")]
    edges = {e: tuple(torch.randint(sizes[t], (20_000,)) for t in e[::2]) for e in etypes}
    g = dgl.heterograph(edges, {**sizes, "b": spread * sizes["b"]}, idtype)
    seeds = {"a": torch.randperm(3000)[:2500], "b": torch.arange(100).repeat(2), "c": [4]}
    blocks = []
    for threads in (1, 2, 7):
        torch.set_num_threads(threads)
        dgl.seed(1)
        blocks.append(contents(sample_block(g, seeds, fanout, exclude_edges={"aa": range(500)})))
    assert blocks[0] == blocks[1] == blocks[2]


def test_an_overwritten_id_ends_all_threads_and_spoils_no_later_block():
    torch.set_num_threads(4)
    g, spoilt = (dgl.rand_graph(3000, 60_000) for _ in range(2))
    want = contents(sample_block(g, g.nodes()[:2000], -1))
    topology_of(spoilt).relation().csc().indices[20_000] = 3000
    with pytest.raises(dgl.DGLError, match="the id 3000 is out of range"):
        sample_block(spoilt, g.nodes()[:2000], -1)
    assert contents(sample_block(g, g.nodes()[:2000], -1)) == want


def test_each_step_is_one_native_call(monkeypatch):
    g, calls = typed_graph(), collections.Counter()
    seeds = {ntype: g.nodes(ntype) for ntype in g.ntypes}
    for name in ("pick_edges", "sample_block", "renumber", "relabel"):
        kernel = getattr(core, name)
        monkeypatch.setattr(core, name, lambda *a, f=kernel, n=name: calls.update([n]) or f(*a))
    sample_block(g, seeds, 2)
    dgl.to_block(g.sample_neighbors(seeds, 2), seeds)
    assert calls == {"pick_edges": 1, "sample_block": 1, "renumber": 1}


def test_a_block_pickles_each_edge_once():
    edges = {("a", f"r{i}", "a"): dgl.rand_graph(50, 2000).edges() for i in range(20)}
    block = sample_block(dgl.heterograph(edges), range(50), -1)
    assert len(pickle.dumps(block)) < 40 * block.num_edges()


@pytest.mark.parametrize("fanout", [1, 5, 15, 64, 65])
def test_every_degree_gives_distinct_edges_of_its_own_row(fanout, idtype):
    degrees = torch.tensor([*range(140), 600, 5000])
    dst = torch.repeat_interleave(degrees)
    g = dgl.graph((torch.randint(142, dst.shape), dst), num_nodes=142, idtype=idtype)
    seeds = torch.randperm(142).repeat(5)
    block = sample_block(g, seeds, fanout)
    (src, places), ids = block.edges(), block.edata[dgl.EID].long()
    assert block.in_degrees().tolist() == degrees[seeds].clamp(max=fanout).tolist()
    assert dst[ids].equal(seeds[places]) and g.edges()[0][ids].equal(block.srcdata[dgl.NID][src])
    assert len((ids * len(seeds) + places).unique()) == len(ids)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("excluded", [[7], range(0, 40, 3), range(34)])
def test_draws_around_excluded_edges_are_uniform(excluded, replace, assert_follows):
    g = dgl.graph((range(1, 41), [0] * 40))
    got = g.sample_neighbors([0] * 1000, 4, replace=replace, exclude_edges=list(excluded))
    ids = got.edata[dgl.EID].view(1000, 4)
    assert replace or (ids.sort(1).values.diff(dim=1) > 0).all()
    assert_follows(ids.flatten(), [int(edge not in excluded) for edge in range(40)])
