"""The less usual inputs that programs give to convolutions, each against the usual one."""

import pytest
import torch
from torch.testing import assert_close as close

import dgl
from dgl import nn

EDGES = [0, 1, 2, 3, 3, 0], [1, 2, 3, 0, 2, 2]
G = dgl.graph(EDGES)
TYPES = torch.arange(6) % 2


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize(
    "layer", [nn.GraphConv(5, 2), nn.GATConv(5, 2, 2), nn.SAGEConv(5, 2, "mean")]
)
@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_sparse_features(layer, layout):
    def results(x):
        out = layer(G, x)
        return out, torch.autograd.grad(out.sin().sum(), list(layer.parameters()))

    x = torch.randn(4, 5).relu()
    sparse = x.to_sparse(layout=layout)
    close([results(sparse), results((sparse, sparse))], [results(x)] * 2)


def test_graphconv_keeps_sparse_features_sparse():
    ids = torch.arange(10**6)
    layer, loops = nn.GraphConv(len(ids), 1), dgl.graph((ids, ids))
    identity = torch.sparse_coo_tensor(
        ids.repeat(2, 1), torch.ones(len(ids)), check_invariants=True
    )
    close(layer(loops, identity), layer.weight)


@pytest.mark.parametrize(
    ("layer", "extra"),
    [
        (nn.GATConv(5, 2, 2), ()),
        (nn.GATv2Conv(5, 2, 2), ()),
        (nn.EdgeGATConv(5, 3, 2, 2), (torch.ones(6, 3),)),
        (nn.RelGraphConv(5, 2, 2), (TYPES,)),
        (nn.ChebConv(5, 2, 2, None), ()),
    ],
)
def test_false_is_no_activation(layer, extra):
    x = torch.randn(4, 5)
    expected, layer.activation = layer(G, x, *extra), False
    close(layer(G, x, *extra), expected)


@pytest.mark.parametrize(
    ("layer", "edge_count"),
    [
        (nn.GATv2Conv(5, 2, 2, residual=True), 0),
        (nn.DotGatConv(5, 2, 2), 0),
        (nn.GMMConv(5, 2, 3, 2), 1),
        (nn.EGATConv(5, 3, 2, 2, 2), 1),
    ],
)
def test_the_output_of_one_head_needs_no_squeeze(layer, edge_count):
    values = [torch.randn(4, 5), *torch.randn(edge_count, 6, 3)]
    x, *extra = (value.unsqueeze(1) for value in values)
    close([layer(G, x, *extra), layer(G, (x, x), *extra)], [layer(G, *values)] * 2)


@pytest.mark.parametrize("wanted", [False, True])
def test_get_attention_in_the_place_of_edge_weight(wanted):
    x, f = torch.randn(4, 5), torch.randn(6, 3)
    for layer, given in ((nn.GATConv(5, 2, 2), (x,)), (nn.EGATConv(5, 3, 2, 2, 2), (x, f))):
        close(layer(G, *given, wanted), layer(G, *given, get_attention=wanted))


@pytest.mark.parametrize("regularizer", [None, "basis"])
@pytest.mark.parametrize("g", [G, dgl.create_block(EDGES, 6, 4)])
def test_relgraphconv_takes_ids_for_one_hot_rows(regularizer, g):
    layer, ids = nn.RelGraphConv(7, 3, 2, regularizer, -1), torch.randint(7, (g.num_src_nodes(),))
    norm = torch.rand(6, 1)
    outputs = [layer(g, x, TYPES, norm) for x in (ids, torch.eye(7)[ids])]
    close(*outputs)
    close(*(torch.autograd.grad(out.sin().sum(), list(layer.parameters())) for out in outputs))
    with pytest.raises(dgl.DGLError, match="feat holds the negative id"):
        layer(g, -1 - ids, TYPES)


def test_two_edge_types_as_booleans():
    layer, x = nn.GatedGraphConv(5, 5, 2, 2), torch.randn(4, 5)
    close(layer(G, x, TYPES.bool()), layer(G, x, TYPES))


def test_group_rev_res_on_a_block_of_all_nodes():
    layer, x = nn.GroupRevRes(nn.SAGEConv(2, 2, "mean")), torch.randn(4, 4)
    close(layer(dgl.create_block(EDGES, 4, 4), x), layer(G, x))


@pytest.mark.parametrize(
    "layer", [nn.DenseGraphConv(5, 2), nn.DenseSAGEConv(5, 2), nn.DenseChebConv(5, 2, 3)]
)
def test_dense_layers_take_a_batch(layer):
    adj, x = torch.rand(3, 4, 4), torch.randn(3, 4, 5)
    close(layer(adj, x), torch.stack(list(map(layer, adj, x))))
    close(layer(adj[0], x), layer(adj[:1].expand_as(adj), x))
    close(layer(adj, x[0]), layer(adj, x[:1].expand_as(x)))
