"""Files that earlier releases of DGL and Edgewise really wrote."""

import pickle

import pytest
import torch

import dgl
import file_cases as cases
from file_cases import FIXTURES, describe

RELEASES = ["dgl-0.5", "dgl-2.3", "edgewise-0.1"]


def allowed(g):
    return sorted(name for names in g.formats().values() for name in names)


@pytest.mark.parametrize("release", RELEASES)
def test_graph_files(release):
    path = FIXTURES / f"{release}.graphs"
    want = cases.saved_graphs() + (cases.beyond_dgl_files() if "edgewise" in release else [])
    graphs, labels = dgl.load_graphs(path)
    assert list(map(describe, graphs)) == list(map(describe, want))
    assert list(map(allowed, graphs)) == list(map(allowed, want))
    assert list(map(describe, dgl.load_graphs(path, [4, 1])[0])) == [
        describe(want[i]) for i in (4, 1)
    ]
    for got in (labels, dgl.load_labels(path), dgl.load_tensors(path.with_suffix(".tensors"))):
        torch.testing.assert_close(got, cases.tensors(), rtol=0, atol=0)


def test_version_1_of_the_format():
    path = FIXTURES / "dgl-0.4.graphs"
    (g, lone), labels = dgl.load_graphs(path)
    assert g.ntypes == ["_U"]
    assert describe(dgl.DGLGraph(g._graph, ["_N"], ["_E"], [g.ndata], [g.edata])) == describe(
        cases.simple()
    )
    assert (lone.num_nodes(), lone.num_edges()) == (2, 0)
    assert labels["y"].tolist() == dgl.load_labels(path)["y"].tolist() == [[1], [0]]
    assert dgl.load_graphs(path, [1])[0][0].num_nodes() == 2


@pytest.mark.parametrize("release", RELEASES[1:])
def test_several_formats(release):
    (g,), _ = dgl.load_graphs(FIXTURES / f"{release}.formats")
    assert g.formats()["created"] == ["coo", "csr", "csc"]
    for name in ("coo", "csr", "csc"):
        assert describe(g.formats(name)) == describe(cases.typed())


@pytest.mark.parametrize("release", [*RELEASES, "dgl-0.9"])
def test_pickles(release):
    graphs, want = (
        pickle.loads((FIXTURES / f"{release}.pickle").read_bytes()),
        cases.pickled_graphs(),
    )
    assert list(map(describe, graphs)) == list(map(describe, want))
    assert list(map(type, graphs)) == list(map(type, want))
    again = pickle.loads(pickle.dumps(graphs[0]))
    assert (again.title, vars(again).keys()) == ("mine", vars(want[0]).keys())


@pytest.mark.parametrize("release", RELEASES[1:])
def test_whole_models(release):
    saved = torch.load(FIXTURES / f"{release}.pt", weights_only=False)
    torch.testing.assert_close(cases.output(saved["model"], saved["graph"]), saved["output"])
    assert saved["ndata"]["x"] is saved["graph"].ndata["x"]
