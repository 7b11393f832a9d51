"""Stock layers give the same with fusion as without."""

import pytest
import torch
from torch import nn

import dgl
import edgewise
from fusion_cases import (
    EDGES,
    NODES,
    assert_same_unfused,
    drawn,
    outcomes,
    small_graph,
    with_derivatives,
)

pytestmark = pytest.mark.usefixtures("fuses_everything")

NETWORKS = {
    "linear": lambda: nn.Linear(3, 20, bias=False),
    "two layers": lambda: nn.Sequential(nn.Linear(3, 6), nn.ReLU(), nn.Linear(6, 20)),
    "dropout": lambda: nn.Sequential(nn.Dropout(), nn.Linear(3, 6), nn.Linear(6, 20)),
    "batch norm": lambda: nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 20)),
    "activation last": lambda: nn.Sequential(nn.Linear(3, 20), nn.Tanh()),
}


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("reducer", ["sum", "mean"])
@pytest.mark.parametrize("has_kinds", [False, True])
def test_nnconv_makes_no_matrix_for_each_edge(network, reducer, has_kinds):
    def program():
        g = small_graph(kind="block")
        layer = dgl.nn.NNConv(4, 5, NETWORKS[network](), reducer).double()
        x, f = drawn(g.num_src_nodes(), 4), drawn(EDGES, 3)
        bonds = torch.eye(3).double()[torch.arange(EDGES) % 3]
        return with_derivatives(
            [layer(g, x, bonds if has_kinds else f)], [x, f, *layer.parameters()]
        )

    assert_same_unfused(program)
    with torch.profiler.profile(record_shapes=True) as profile:
        program()
    shapes = [shape for event in profile.events() for shape in event.input_shapes]
    assert ([EDGES, 20] in shapes) == (network == "activation last")


LAYERS = {
    "egnn": lambda: dgl.nn.EGNNConv(4, 6, 2, edge_feat_size=3),
    "cf": lambda: dgl.nn.CFConv(4, 3, 6, 2),
    "gated": lambda: dgl.nn.GatedGCNConv(4, 3, 6),
    "pna": lambda: dgl.nn.PNAConv(4, 2, ["mean", "max", "var"], ["identity"], 2, edge_feat_size=3),
}


def run(name, is_hooked=False):
    g, layer = small_graph(), LAYERS[name]().double()
    for module in layer.modules() if is_hooked else ():
        module.register_forward_hook(lambda *_: None)  # Then each is called as written.
    inputs = [drawn(NODES, 4), *[drawn(NODES, 3)] * (name == "egnn"), drawn(EDGES, 3)]
    outputs = layer(g, *inputs)
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    return with_derivatives(outputs, [*inputs, *layer.parameters()])


@pytest.mark.parametrize("name", LAYERS)
def test_a_lowered_layer_gives_what_its_modules_give(name):
    assert_same_unfused(lambda: run(name))
    assert_same_unfused(lambda: run(name, is_hooked=edgewise.fusion.is_enabled()))
    assert_same_unfused(lambda: run(name, is_hooked=not edgewise.fusion.is_enabled()))


def test_egnnconv_is_fused():
    assert "fused" in outcomes(assert_same_unfused(lambda: run("egnn")))


@pytest.mark.parametrize("fuses_everything", ["tiles"], indirect=True)
def test_cfconv_stores_no_filters(fuses_everything):
    assert outcomes(assert_same_unfused(lambda: run("cf"))) == {"fused"}
