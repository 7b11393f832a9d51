"""Every layer leaves Python, and serves other sizes, isolated nodes and graphs without edges."""

import functools

import pytest
import torch

import dgl
import export_routes as routes
from exported_layers import CASES

# These train or explain a model, or hold weights alone. exported_programs has those on points.
NO_LAYERS = """BPRLoss DeepWalk GNNExplainer HeteroGNNExplainer HeteroPGExplainer HeteroSubgraphX
    KNNGraph MetaPath2Vec NodeEmbedding PGExplainer RadiusGraph SegmentedKNNGraph SubgraphX
    WeightBasis"""


def classes_in(name):
    return {type(module) for module in CASES[name]()[0].modules()}


@functools.cache
def one_case_of_each_class():
    """Of the layers on graphs. The newer exporter is too slow for every option of every layer."""
    chosen, seen = ["sage-lstm", "rgcn-bdd", "gcn-both", "pna-spreads-6", "gated-graph"], set()
    for name in [*chosen, *CASES]:
        ours = {kind for kind in classes_in(name) if kind.__module__.startswith("edgewise")}
        is_on_graph = isinstance(CASES[name]()[1][0], dgl.DGLGraph)
        if is_on_graph and name not in chosen and not ours <= seen:
            chosen.append(name)
        seen |= ours
    return chosen


def test_the_cases_cover_every_layer():
    covered = {kind.__name__ for name in CASES for kind in classes_in(name)}
    public = {name for name, value in vars(dgl.nn).items() if isinstance(value, type)}
    assert public - covered == set(NO_LAYERS.split())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("route", [routes.old_onnx, routes.jit_traced])
def test_by_the_tracer_of_torchscript(route, name):
    routes.check(route, *CASES[name]())


class SideBySide(torch.nn.Module):
    """Several models as one, since each export has a large cost of its own."""

    def __init__(self, models):
        super().__init__()
        self.models = torch.nn.ModuleList(models)

    def forward(self, arguments):
        return [model(*own) for model, own in zip(self.models, arguments, strict=True)]


GROUPS = 12


@pytest.mark.skipif(not routes.HAS_NEW_ONNX, reason="this torch has only the older exporter")
@pytest.mark.parametrize("group", range(GROUPS))
def test_by_the_newer_onnx_exporter(group):
    cases = [CASES[name]() for name in one_case_of_each_class()[group::GROUPS]]
    # The example, and then each case's other arguments; a case that has fewer repeats its last.
    calls = [([case[min(i, len(case) - 1)] for case in cases],) for i in range(1, 5)]
    routes.check(routes.new_onnx, SideBySide([case[0] for case in cases]), *calls)
