import pytest
import torch

import dgl
from dgl.sampling.blocks import frontier_block, sample_block


def ids_of(block):
    return [view[dgl.NID] for view in (block.srcdata, block.dstdata, block.edata)]


@pytest.mark.parametrize("options", [{}, {"prob": "w", "replace": True}, {"exclude_edges": [1, 7]}])
def test_a_block_is_the_frontier_relabelled(multigraph, options):
    seeds = [5, 0, 39, 17]
    with dgl.random.stream(1):
        got = sample_block(multigraph, seeds, 4, **options)
    with dgl.random.stream(1):
        want = frontier_block(multigraph.sample_neighbors(seeds, 4, **options), seeds)
    assert got.is_block and got.formats()["created"] == ["csc"]
    torch.testing.assert_close(ids_of(got), ids_of(want))
    torch.testing.assert_close(got.edges(), want.edges())
    assert got.srcdata["x"].equal(multigraph.ndata["x"][got.srcdata[dgl.NID]])
    assert got.edata["w"].equal(multigraph.edata["w"][got.edata[dgl.EID]])


def test_a_repeated_seed_has_a_row_of_its_own(star):
    block = sample_block(star([1.0, 1.0]), [0, 2, 0], -1)
    assert block.srcdata[dgl.NID].tolist() == [0, 2, 0, 1]
    assert [ends.tolist() for ends in block.edges()] == [[3, 1, 3, 1], [0, 0, 2, 2]]


def test_a_heterograph_block_has_every_type_on_both_sides(shop):
    block = sample_block(shop, {"item": [1]}, -1)
    sources = {ntype: ids.tolist() for ntype, ids in block.srcdata[dgl.NID].items()}
    assert sources == {"brand": [0], "item": [1], "user": [1]}
    assert [block.num_dst_nodes(ntype) for ntype in block.dsttypes] == [0, 1, 0]
    assert block.edges["buys"].data["w"].tolist() == [2.0]


def test_out_neighbours_send_to_the_seeds(shop):
    block = sample_block(shop, {"user": [1]}, -1, edge_dir="out")
    src, dst = block.edges(etype=("item", "buys", "user"))
    assert block.srcnodes["item"].data[dgl.NID][src].tolist() == [0, 1] and dst.tolist() == [0, 0]


def test_no_seeds_give_an_empty_block(multigraph):
    block = sample_block(multigraph, [], 3)
    assert (block.num_src_nodes(), block.num_edges(), block.srcdata["x"].shape) == (0, 0, (0, 2))


def test_a_layer_on_a_full_block_matches_the_whole_graph(multigraph):
    x, layer = multigraph.ndata["x"].requires_grad_(), dgl.nn.SAGEConv(2, 3, "mean")
    block = sample_block(multigraph, [3, 39, 0], -1)
    got, want = layer(block, block.srcdata["x"]), layer(multigraph, x)[[3, 39, 0]]
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), x) for out in (got, want)))


def test_uva_needs_a_gpu(multigraph):
    with pytest.raises(dgl.DGLError, match="needs a CUDA device"):
        sample_block(multigraph, [0], 1, use_uva=True, device="cpu")
