"""A graph as a container of tensors, which torch also takes apart outside of export."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils import _pytree as pytree
from torch.utils.checkpoint import checkpoint

import dgl
from edgewise.structure.topology import topology_of
from exported_programs import batches, blocks, graph, typed_graphs
from transform_cases import with_scattered_edges

KINDS = {
    "batch": lambda: batches()[0][0],
    "scattered batch": lambda: with_scattered_edges(batches()[0][0]),
    "block": lambda: blocks()[0][0][0],
    "typed": lambda: typed_graphs()[0][0],
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_graph_is_made_again_from_copies_of_its_tensors(kind):
    g = KINDS[kind]()
    copy = pytree.tree_map(torch.clone, g)
    assert (type(copy), copy.canonical_etypes) == (type(g), g.canonical_etypes)
    assert copy.batch_size == g.batch_size
    assert_close(*map(dgl.export.graph_tensors, (copy, g)))
    tensors, structure = pytree.tree_flatten(g)
    assert len(set(map(id, tensors))) == len(tensors)
    assert pytree.treespec_loads(pytree.treespec_dumps(structure)) == structure


def test_the_order_and_names_that_programs_store():
    g = dgl.heterograph({("a", "r", "b"): ([0], [1]), ("b", "s", "a"): ([0], [0])})
    g.nodes["b"].data.update(y=torch.ones(2), x=torch.ones(2))
    g.edges["s"].data["w"] = torch.ones(1)
    names = """src_a_r_b dst_a_r_b src_b_s_a dst_b_s_a nodes_a nodes_b batch_num_nodes_a
        batch_num_nodes_b batch_num_edges_a_r_b batch_num_edges_b_s_a ndata_b_x ndata_b_y
        edata_b_s_a_w"""
    assert list(dgl.export.graph_tensors(g)) == names.split()


def test_attributes_initializers_and_formats_survive():
    g = graph(5, 8)
    g.name, g.label = "caffeine", torch.ones(3)
    g.set_n_initializer(lambda shape, dtype, *_: torch.ones(shape, dtype=dtype))
    same = pytree.tree_map(lambda value: value, g)
    assert topology_of(same) is topology_of(g)
    assert (same.name, same.label is g.label) == ("caffeine", True)
    same.add_nodes(1)
    assert same.ndata["x"][-1].tolist() == [1] * 4


def test_one_tensor_under_two_names_is_two_inputs():
    g = graph(5, 8)
    g.ndata["y"] = g.ndata["x"]
    tensors = dgl.export.graph_tensors(g)
    assert tensors["ndata_x"] is not tensors["ndata_y"]


def test_ids_are_checked_where_they_enter():
    g = graph(5, 8)
    with pytest.raises(dgl.DGLError, match="out of range"):
        pytree.tree_map(lambda tensor: tensor + 5, g)


def test_transforms_and_checkpoints_take_a_graph_as_an_argument():
    def model(g, x):
        return dgl.ops.u_mul_e_sum(g, x, g.edata["w"]).square().sum() * g.scale

    g, xs = batches()[0][0], torch.randn(2, 14, 3, requires_grad=True)
    g.scale = 2
    want = torch.autograd.grad(sum(model(g, x) for x in xs), xs)[0]
    assert_close(torch.func.vmap(torch.func.grad(model, 1), (None, 0))(g, xs), want)
    total = sum(checkpoint(model, g, x, use_reentrant=False) for x in xs)
    assert_close(torch.autograd.grad(total, xs)[0], want)
