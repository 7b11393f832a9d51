"""The modules with a part for each type."""

import pickle

import pytest
import torch

import dgl
from dgl import nn

SIZES = {"user": 6, "game": 4, "shop": 3}
RELATIONS = [("user", "follows", "user"), ("user", "plays", "game"), ("shop", "sells", "game")]


def graph(sales):
    counts = dict(zip(RELATIONS, (12, 9, sales), strict=True))
    edges = {
        (u, name, v): (torch.randint(SIZES[u], (count,)), torch.randint(SIZES[v], (count,)))
        for (u, name, v), count in counts.items()
    }
    return dgl.heterograph(edges, SIZES)


def through_a_pickle(module, original):
    data = torch.frombuffer(bytearray(pickle.dumps(module)), dtype=torch.uint8)
    return pickle.loads(original.take(data).numpy().tobytes())


@pytest.mark.parametrize("aggregate", ["sum", "mean", "max", "min", "stack"])
@pytest.mark.parametrize("kind", ["graph", "empty relation", "block", "pair", "some types"])
def test_hetero_graph_conv(aggregate, kind, original):
    layers = {
        "follows": nn.GraphConv(5, 3),
        RELATIONS[1]: nn.SAGEConv(5, 3, "mean"),
        "sells": nn.SAGEConv(5, 3, "gcn"),  # DGL's maximum has a gradient even without edges.
    }
    conv = nn.HeteroGraphConv(layers, aggregate)
    original.agrees([list(conv.state_dict()), conv.state_dict()])
    g = graph(0 if kind == "empty relation" else 5)
    if kind == "block":
        g = dgl.to_block(g, {"user": torch.arange(6), "game": torch.arange(4)})
    x = {t: torch.randn(g.num_src_nodes(t), 5, requires_grad=True) for t in SIZES}
    without_shops = {t: x[t] for t in ("user", "game")}
    given = {"pair": (x, {"game": torch.randn(4, 5)}), "some types": without_shops}.get(kind, x)
    options = {
        "mod_args": {"plays": (torch.rand(9),)},
        "mod_kwargs": {"follows": {"edge_weight": torch.rand(12)}},
    }
    for module in (conv, through_a_pickle(conv, original)):
        out = module(g, given, **options)
        original.agrees(list(out))
        original.agrees_with_gradients(out, module, *x.values())


@pytest.mark.parametrize("bias", [False, True])
def test_hetero_linear(bias, original):
    layer = nn.HeteroLinear({"user": 2, RELATIONS[0]: 3}, 4, bias)
    original.agrees([list(layer.state_dict()), layer.state_dict()])
    layer = through_a_pickle(layer, original)
    out = layer({"user": torch.randn(5, 2), RELATIONS[0]: torch.randn(1, 3)})
    original.agrees_with_gradients(out, layer)


def test_hetero_embedding(original):
    table = nn.HeteroEmbedding({"user": 2, RELATIONS[0]: 3}, 4)
    original.agrees([list(table.state_dict()), table.weight])
    table.reset_parameters()
    original.agrees(table.weight)
    table = through_a_pickle(table, original)
    original.agrees_with_gradients(table({RELATIONS[0]: torch.tensor([2, 2, 0])}), table)


@pytest.mark.parametrize("regularizer", [None, "basis", "bdd"])
@pytest.mark.parametrize("in_order", [False, True])
def test_typed_linear(regularizer, in_order, original):
    layer = nn.TypedLinear(6, 4, 5, regularizer, 2)
    original.agrees([list(layer.state_dict()), layer.state_dict(), layer.get_weight(), repr(layer)])
    layer = through_a_pickle(layer, original)
    x, types = torch.randn(20, 6, requires_grad=True), torch.randint(4, (20,))
    out = layer(x, types.sort().values if in_order else types, in_order)
    original.agrees_with_gradients(out, layer, x)
