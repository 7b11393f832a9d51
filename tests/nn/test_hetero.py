"""The modules with a part for each type."""

import pytest
import torch
from torch.testing import assert_close as close

import dgl
from dgl import nn

FOLLOWS, PLAYS, SELLS = (
    ("user", "follows", "user"),
    ("user", "plays", "game"),
    ("shop", "sells", "game"),
)
G = dgl.heterograph({FOLLOWS: ([0, 1], [1, 2]), PLAYS: ([0, 2, 2], [0, 0, 1]), SELLS: ([0], [1])})
JOINS = {
    "sum": lambda a, b: a + b,
    "mean": lambda a, b: (a + b) / 2,
    "max": torch.maximum,
    "min": torch.minimum,
    "stack": lambda a, b: torch.stack([a, b], 1),
}


def features():
    return {ntype: torch.randn(G.num_nodes(ntype), 4) for ntype in G.ntypes}


def convolution(aggregate="sum", shop_size=3):
    layers = {
        "follows": nn.GraphConv(4, 3),
        PLAYS: nn.SAGEConv(4, 3, "mean"),
        "sells": nn.SAGEConv(4, shop_size, "pool"),
    }
    return nn.HeteroGraphConv(layers, aggregate), *layers.values()


@pytest.mark.parametrize("aggregate", [*JOINS, "custom"])
def test_relations_are_joined_by_destination_type(aggregate):
    conv, _, plays, sells = convolution(aggregate if aggregate in JOINS else lambda *given: given)
    x, w = features(), torch.rand(3)
    out = conv(G, x, mod_args={"plays": (w,)}, mod_kwargs={SELLS: {"edge_weight": w[:1]}})
    parts = (
        sells(G[SELLS], (x["shop"], x["game"]), w[:1]),
        plays(G[PLAYS], (x["user"], x["game"]), w),
    )
    assert list(out) == ["game", "user"]
    if aggregate in JOINS:
        close(out["game"], JOINS[aggregate](*parts))
    else:
        close(out["game"][0], parts)
        assert out["game"][1] == "game"


def test_a_block_gives_the_rows_of_its_destinations():
    conv, x = convolution()[0], features()
    block = dgl.to_block(dgl.in_subgraph(G, {"game": [1]}), {"game": torch.tensor([1])})
    rows = {t: x[t][block.srcnodes[t].data[dgl.NID]] for t in x}
    out = conv(block, torch.nn.ParameterDict(rows))
    close(out["game"], conv(G, x)["game"][1:])
    assert out["user"].shape == (0, 3)


def test_relations_without_input_are_skipped():
    (conv, follows, *_), x = convolution(), features()["user"]
    close(conv(G, {"user": x}), {"user": follows(G[FOLLOWS], x)})


def test_a_result_may_be_changed_in_place():
    conv = nn.HeteroGraphConv({"follows": nn.GraphConv(4, 3, activation=torch.relu)})
    conv(G, {"user": features()["user"]})["user"].mul_(2).sum().backward()
    assert conv.mods["follows"].weight.grad is not None


@pytest.mark.parametrize("sizes", [(4, 3), (4, 9)])
@pytest.mark.parametrize(
    "make",
    [
        nn.GraphConv,
        lambda *sizes: nn.GraphConv(*sizes, bias=False),
        lambda *sizes: nn.SAGEConv(*sizes, "mean"),
        lambda *sizes: nn.SAGEConv(*sizes, "pool"),
        lambda *sizes: nn.GATConv(*sizes, 2, bias=False),
    ],
)
def test_a_change_in_place_gives_the_gradients_of_a_copy(make, sizes):
    g = dgl.heterograph({FOLLOWS: tuple(torch.randint(50_000, (2, 60_000)))}, {"user": 50_000})
    conv = nn.HeteroGraphConv({"follows": make(*sizes)})
    x = torch.randn(50_000, 4, requires_grad=True)
    leaves = [x, *conv.parameters()]
    changed = torch.autograd.grad(conv(g, {"user": x})["user"].relu_().sum(), leaves)
    close(changed, torch.autograd.grad(conv(g, {"user": x})["user"].relu().sum(), leaves))


def test_mistakes_are_named():
    with pytest.raises(dgl.DGLError, match="aggregate must be one of"):
        convolution("median")
    with pytest.raises(dgl.DGLError, match="results for 'game' must have one shape"):
        convolution(shop_size=1)[0](G, features())
    with pytest.raises(dgl.DGLError, match="must map node types"):
        convolution()[0](G, torch.ones(3, 4))
    with pytest.raises(KeyError, match=r"no layer for .*sells"):
        nn.HeteroGraphConv({})(G, features())


def test_linear_maps_and_tables_take_any_kind_of_key():
    table, linear = nn.HeteroEmbedding({"user": 3, PLAYS: 2}, 4), nn.HeteroLinear({PLAYS: 4}, 5)
    out = linear(table({PLAYS: torch.tensor([1, 1, 0])}))
    close(out[PLAYS], linear.linears[str(PLAYS)](table.weight[PLAYS][[1, 1, 0]]))
    table.reset_parameters()
    assert table.weight["user"].abs().max() <= (6 / 7) ** 0.5
