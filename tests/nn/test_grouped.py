"""HeteroGraphConv gives the same with its stock layers in groups as with each on its own."""

import contextlib
from unittest import mock

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import dgl
import edgewise
from dgl.nn import GATConv, GraphConv, HeteroGraphConv, SAGEConv

SIZES = {"a": 9, "b": 6, "c": 1}
ETYPES = [(u, f"{u}{v}{i}", v) for u in SIZES for v in "ba" for i in range(2)]
LAYERS = {
    **{norm: lambda norm=norm: GraphConv(4, 3, norm) for norm in ("both", "left", "right", "none")},
    "narrowing": lambda: GraphConv(4, 2, bias=False),
    "activated": lambda: GraphConv(4, 3, activation=nn.ReLU(inplace=True)),
    "mean": lambda: SAGEConv(4, 3, "mean"),
    "narrowing mean": lambda: SAGEConv(4, 2, "mean", bias=False),
    "pool": lambda: SAGEConv((4, 4), 3, "pool", norm=nn.LayerNorm(3), activation=torch.tanh),
    "attention": lambda: GATConv(4, 3, 2, negative_slope=0.1),
    "residual": lambda: GATConv((4, 4), 3, 2, residual=True, activation=nn.ELU(inplace=True)),
}


@pytest.fixture(autouse=True)
def _groups_of_means_however_small(monkeypatch):
    monkeypatch.setattr("edgewise.nn._summed_means._COST_OF_A_SET", -1e9)


def typed_graph(block=False):
    torch.manual_seed(0)
    counts = torch.tensor([0, 3, 20]).repeat(4).tolist()
    edges = {
        etype: tuple(torch.randint(SIZES[end], (count,)) for end in etype[::2])
        for etype, count in zip(ETYPES, counts, strict=True)
    }
    g = dgl.heterograph(edges, SIZES)
    sampler = dgl.dataloading.NeighborSampler([-1])
    return sampler.sample_blocks(g, {"a": [3, 1], "b": [0, 5, 2]})[2][0] if block else g


def model_and_inputs(g, make, aggregate="sum"):
    model = HeteroGraphConv({name: make() for _, name, _ in ETYPES}, aggregate).double()
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model, {t: torch.randn(g.num_src_nodes(t), 4).double().requires_grad_() for t in SIZES}


def assert_same_alone(model, g, x, leaves=(), **options):
    """Compares results and two orders of derivatives. Returns the kernel calls of the groups."""
    leaves, found = [*x.values(), *model.parameters(), *leaves], []
    for context in (
        contextlib.nullcontext(),
        mock.patch("edgewise.nn._relations._groups", lambda *_: []),
    ):
        with context, edgewise.trace() as calls:
            out = model(g, x, **options)
        loss = sum(y.mul_(2).sin().sum() for y in out.values())
        first = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        second = torch.autograd.grad(
            sum(d.square().sum() for d in first), leaves, materialize_grads=True
        )
        found.append(
            (out, first, second, len([call for call in calls.records if call.op != "convert"]))
        )
    assert list(found[0][0]) == list(found[1][0])
    assert_close(found[0][:3], found[1][:3])
    return found[0][3]


@pytest.mark.parametrize("block", [False, True])
@pytest.mark.parametrize("aggregate", ["sum", "mean", "stack"])
@pytest.mark.parametrize("layer", LAYERS)
def test_groups_match_single_layers(layer, aggregate, block):
    g = typed_graph(block)
    model, x = model_and_inputs(g, LAYERS[layer], aggregate)
    assert assert_same_alone(model, g, x) < len(ETYPES)


@pytest.mark.parametrize("layer", ["both", "narrowing", "mean", "pool", "attention"])
def test_edge_weights(layer):
    g = typed_graph()
    model, x = model_and_inputs(g, LAYERS[layer])
    weights = {name: torch.rand(g.num_edges(name)).double().requires_grad_() for name in g.etypes}
    options = {name: {"edge_weight": weight} for name, weight in weights.items()}
    assert assert_same_alone(model, g, x, weights.values(), mod_kwargs=options) < len(ETYPES)


def test_weights_from_outside():
    g = typed_graph()
    model, x = model_and_inputs(g, lambda: GraphConv(4, 3, weight=False, bias=False))
    weights = torch.randn(len(ETYPES), 4, 3).double().requires_grad_()
    options = {name: {"weight": weights[i]} for i, name in enumerate(g.etypes)}
    assert assert_same_alone(model, g, x, [weights], mod_kwargs=options) < len(ETYPES)


@pytest.mark.parametrize("aggregate", ["sum", "mean", "max"])
def test_groups_of_several_kinds_beside_other_layers(aggregate):
    g = typed_graph()
    kinds = iter(
        [LAYERS["both"], LAYERS["mean"], LAYERS["activated"], lambda: SAGEConv(4, 3, "gcn")] * 3
    )
    model, x = model_and_inputs(g, lambda: next(kinds)(), aggregate)
    assert_same_alone(model, g, x)


@pytest.mark.parametrize("layer", ["both", "pool", "residual"])
def test_a_hook_on_any_part_of_a_layer_runs(layer):
    g = typed_graph()
    model, x = model_and_inputs(g, LAYERS[layer])
    for name, part in model.mods["ba0"].named_modules():
        seen = []
        with part.register_forward_hook(lambda *_, seen=seen: seen.append(None)):
            model(g, x)
        assert seen, name


def test_wrong_inputs_get_the_layers_own_errors():
    g = typed_graph()
    model, x = model_and_inputs(g, LAYERS["both"])
    with pytest.raises(dgl.DGLError, match="GraphConv: the source node feature has 8 rows"):
        model(g, x | {"a": x["a"][1:]})
    with pytest.raises(dgl.DGLError, match="GraphConv: the layer takes 4 features"):
        model(g, x | {"b": x["b"][:, 1:]})
    model.mods["ba0"].set_allow_zero_in_degree(False)
    with pytest.raises(dgl.DGLError, match="0-in-degree"):
        model(g, x)


def test_memory_usage_counts_what_relgraphconv_keeps():
    g = dgl.rand_graph(200, 20_000)
    g.create_formats_()
    before = g.memory_usage().total
    dgl.nn.RelGraphConv(4, 4, 20)(g, torch.randn(200, 4), torch.randint(20, (20_000,)))
    assert g.memory_usage().total >= before + 4 * 20_000


@pytest.mark.parametrize("layer", ["both", "activated"])
def test_forward_mode_and_checkpoints(layer):
    g = typed_graph()
    model, x = model_and_inputs(g, LAYERS[layer])

    def run(a):
        return model(g, x | {"a": a})["b"]

    def recomputed(a):
        return checkpoint(run, a, use_reentrant=False)

    assert torch.autograd.gradcheck(run, x["a"], check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradcheck(recomputed, x["a"], fast_mode=True)
