"""Programs that call `torch.set_default_device("cuda")`, as matgl's manual advises."""

import networkx
import numpy as np
import pytest
import scipy.sparse
import torch

import dgl
import dgl.graphbolt as gb
from dgl.dataloading import DataLoader, NeighborSampler
from loader_cases import plain

CPU = torch.device("cpu")


@pytest.fixture
def with_default(gpu):
    """Calls a function while the GPU is the default device."""

    def call(function, *args):
        torch.set_default_device(gpu)
        try:
            return function(*args)
        finally:
            torch.set_default_device(None)

    return call


@pytest.mark.parametrize(
    "make",
    [
        lambda: dgl.graph(([0, 1], [1, 2])),
        lambda: dgl.graph((np.arange(2), np.arange(2) + 1)),
        lambda: dgl.heterograph({("a", "b", "a"): ([0], [2])}),
        lambda: dgl.from_scipy(scipy.sparse.eye(3), eweight_name="w"),
        lambda: dgl.from_networkx(networkx.path_graph(3)),
    ],
)
def test_a_graph_from_numbers_takes_new_tensors_as_features(gpu, with_default, make):
    def program():
        g = make()
        g.ndata["x"] = torch.ones(3, 2)
        return g

    assert with_default(program).device == gpu


def test_a_graph_from_tensors_stays_with_them(with_default):
    ids = torch.arange(3)
    assert with_default(dgl.graph, (ids, ids)).device == CPU


def batches_of(g, **options):
    return list(DataLoader(g, range(12), NeighborSampler([2]), batch_size=5, **options))


def pipeline_of(g):
    items = gb.ItemSampler(gb.ItemSet(np.arange(12), names="seeds"), 5, shuffle=True)
    loader = gb.DataLoader(items.sample_neighbor(gb.from_dglgraph(g, True), [2]))
    return [batch.input_nodes for batch in loader]


def ranked(g):
    top = g.ndata["x"].topk(2).indices
    scores = [score(top, g.edges(), 2) for score in (dgl.metrics.ndcg_at_k, dgl.metrics.map_at_k)]
    return torch.tensor(scores)


ON_THE_HOST = {
    "loader": lambda g: batches_of(g, shuffle=True),
    "pipeline": pipeline_of,
    "data set": lambda g: dgl.data.BAShapeDataset(seed=0, verbose=False)[0].edges(),
    "metis": lambda g: g.reorder_graph("metis", permute_config={"k": 2}).ndata["x"],
    "subgraph": lambda g: g.subgraph(g.ndata["x"][:, 0] > 0).ndata["x"],
    "metrics": ranked,
    "nearest": lambda g: dgl.segmented_knn_graph(g.ndata["x"], 2, [497, 3]).edges(),
}


@pytest.mark.parametrize("name", ON_THE_HOST)
def test_work_on_the_host_is_the_same(with_default, hub_graph, name, tmp_path, monkeypatch):
    if name == "metis":
        pytest.importorskip("pymetis")
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path))
    hub_graph.ndata["x"] = torch.randn(500, 4)

    def program():
        dgl.seed(0)
        return plain(ON_THE_HOST[name](hub_graph))

    assert with_default(program) == program()


def test_a_loader_takes_the_generator_that_torch_then_asks_for(gpu, with_default, hub_graph):
    def seeds():
        options = {"shuffle": True, "generator": torch.Generator(gpu).manual_seed(1)}
        return torch.cat([batch[1] for batch in batches_of(hub_graph.to(gpu), **options)]).tolist()

    assert with_default(seeds) == seeds() != sorted(seeds()) == list(range(12))
