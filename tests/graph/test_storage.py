import pytest
import torch

import dgl
import dgl.function as fn

FORMATS = ["coo", "csr", "csc"]


@pytest.mark.parametrize("only", FORMATS)
def test_training_works_on_any_single_format_and_creates_no_other(diamond, only):
    g = diamond.formats(only)
    g.ndata["x"] = x = torch.ones(4, 2, requires_grad=True)
    g.update_all(fn.copy_u("x", "m"), fn.sum("m", "y"))
    g.ndata["y"].sum().backward()
    assert (g.ndata["y"][:, 0].tolist(), x.grad[:, 0].tolist()) == ([0, 1, 2, 2], [2, 2, 1, 0])
    assert g.formats() == {"created": [only], "not created": []}
    assert diamond.formats() == {"created": ["coo"], "not created": ["csr", "csc"]}


@pytest.mark.parametrize("only", FORMATS)
def test_a_restriction_outlasts_changes(diamond, only):
    g = dgl.remove_nodes(diamond.formats(only).add_self_loop().int().long(), 0)
    assert g.formats() == {"created": [only], "not created": []}


def test_degrees_on_a_csc_only_graph(diamond):
    g = diamond.formats("csc")
    assert g.in_degrees().tolist() == [0, 1, 2, 2]
    for query in (g.out_degrees, lambda: g.successors(0), lambda: g.adj_tensors("csr")):
        with pytest.raises(dgl.DGLError, match="csr format"):
            query()
    assert g.formats(["csr", "csc"]).out_degrees().tolist() == [2, 2, 1, 0]
    with pytest.raises(dgl.DGLError, match="choose one or more"):
        g.formats("dense")


@pytest.mark.parametrize("layout", FORMATS)
def test_adj_sparse_shows_the_stored_tensors_without_copying(layout):
    g = dgl.graph(([0, 0, 1], [1, 2, 2]))
    first, second = g.adj_sparse(layout), g.adj_tensors(layout)
    assert [t.data_ptr() for t in first] == [t.data_ptr() for t in second]
    assert layout in g.formats()["created"]
    assert [ids.tolist() for ids in dgl.graph((layout, first)).edges()] == [[0, 0, 1], [1, 2, 2]]


def test_a_block_reports_its_size_and_counts_shared_storage_once():
    block = dgl.create_block((torch.arange(1000), torch.arange(1000) % 10))
    assert block.memory_usage().total == 16_000
    block.srcdata["a"] = block.srcdata["b"] = torch.zeros(1000, 4)
    block.dstdata["a"] = block.srcdata["a"][:10]
    block.in_degrees()
    block.create_formats_()
    usage = block.memory_usage()
    assert usage.features == {"srcdata['a']": 16_000, "srcdata['b']": 0, "dstdata['a']": 0}
    assert (sorted(usage.formats), sum(usage.plans.values()) >= 80) == (sorted(FORMATS), True)
    assert usage.devices == {"cpu": usage.total}
    assert str(usage).splitlines()[-1].split() == ["total", f"{usage.total:,}"]


def test_memory_of_typed_batches_and_sparse_features(shop):
    g = dgl.batch([shop, shop])
    g.nodes["brand"].data["s"] = torch.eye(2).to_sparse()
    usage = g.memory_usage()
    assert usage.features == {"ndata['x']": 48, "ndata['s']": 40}
    assert usage.plans["batch"] == 6 * 2 * g.idtype.itemsize
    assert "user:buys:item" in str(usage)
