import io
import warnings

import pytest
import torch

import dgl
import file_cases as cases
from edgewise._kernels.files import _DTYPES
from file_cases import describe
from transform_cases import with_scattered_edges


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "é.bin"


def reloaded(path, graphs, **options):
    dgl.save_graphs(path, graphs, **options)
    return dgl.load_graphs(path)[0]


@pytest.mark.parametrize(
    "formats", [None, "coo", "csc", ["csc", "csr"], ("csr", "coo", "csc", "csr")]
)
def test_every_kind_of_graph_survives(path, formats):
    graphs = [
        cases.typed(),
        *cases.beyond_dgl_files(),
        dgl.batch([cases.simple(), dgl.edge_subgraph(cases.simple(), [], store_ids=False)]),
        with_scattered_edges(dgl.batch([cases.simple().int()] * 2)),
        dgl.to_block(cases.typed()),
        dgl.create_block({("a", "to", "b"): ([1], [0])}),
        dgl.node_subgraph(cases.simple(), [3, 0]),
        dgl.graph(([], [])),
    ]
    loaded = reloaded(path, graphs, formats=formats)
    assert list(map(describe, loaded)) == list(map(describe, graphs))
    assert dgl.sum_edges(loaded[5], "w").tolist() == dgl.sum_edges(graphs[5], "w").tolist()
    stored = {formats} if isinstance(formats, str) else set(formats or ["coo"])
    assert set(dgl.load_graphs(path, [0])[0][0].formats()["created"]) == stored


@pytest.mark.parametrize("name", ["csr", "csc"])
@pytest.mark.parametrize("formats", [None, ["coo", "csr", "csc"]])
def test_the_order_within_rows_survives(path, name, formats):
    g = dgl.graph(([0, 0, 0, 1, 2], [1, 2, 3, 3, 3]))
    g = getattr(dgl, f"sort_{name}_by_tag")(g, torch.tensor([2, 1, 1, 0]))
    (loaded,) = reloaded(path, g, formats=formats)
    for twin in (loaded, *reloaded(path, loaded)):
        torch.testing.assert_close(twin.adj_tensors(name), g.adj_tensors(name))
        assert describe(twin) == describe(g)


def test_every_element_type_survives(path):
    bits = torch.randint(2, (3, 32), dtype=torch.uint8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # complex32 is experimental
        tensors = {str(dtype): bits.view(dtype) for dtype in _DTYPES if dtype is not None}
        assert dgl.save_tensors(path, tensors) is True
        loaded = dgl.load_tensors(path)
    assert [(k, str(v.dtype)) for k, v in loaded.items()] == [(k, k) for k in tensors]
    assert all(value.view(torch.uint8).equal(bits) for value in loaded.values())


def test_views_are_saved_by_their_values(path):
    numbers = torch.randn(3, 4, dtype=torch.complex64)
    tensors = {
        "transposed": numbers.T,
        "conjugate": numbers.conj(),
        "negated": numbers[0, 0].conj().imag,
        "expanded": torch.ones(1).expand(5, 2),
        "offset": torch.arange(9)[4:],
        "parameter": torch.nn.Parameter(torch.ones(2)),
        "": torch.zeros([1] * 20),
    }
    dgl.save_tensors(path, tensors)
    torch.testing.assert_close(dgl.load_tensors(path), tensors, rtol=0, atol=0)


def test_arrays_of_many_blocks(path):
    sizes = [65536 - 81, 65536, 65537, 1, 9_000_001]
    tensors = {str(n): torch.randint(256, (n,), dtype=torch.uint8) for n in sizes}
    dgl.save_tensors(path, tensors)
    torch.set_num_threads(2)
    loaded = dgl.load_tensors(path)
    assert all(loaded[name].equal(value) for name, value in tensors.items())


def test_choosing_graphs(path):
    dgl.save_graphs(
        path, (dgl.graph(([], []), num_nodes=n) for n in range(4)), {"y": torch.ones(4)}
    )
    for chosen, want in (([3, 0, 3], [3, 0, 3]), (torch.tensor([2]), [2]), ([], [0, 1, 2, 3])):
        graphs, labels = dgl.load_graphs(path, chosen)
        assert ([g.num_nodes() for g in graphs], len(labels["y"])) == (want, 4)
    for chosen, cause in (([4], "bounds"), ([-1], "bounds"), ([2**70], "bounds"), (1, "integers")):
        with pytest.raises(dgl.DGLError, match=cause):
            dgl.load_graphs(path, chosen)
    assert reloaded(path, []) == []


def test_loading_ignores_the_default_device(path):
    dgl.save_graphs(path, cases.simple())
    with torch.device("meta"):
        (g,), _ = dgl.load_graphs(path)
    assert describe(g) == describe(cases.simple())


def test_torch_load_opens_our_graphs_when_restricted_to_weights():
    graphs, file = cases.beyond_dgl_files(), io.BytesIO()
    torch.save(graphs, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert list(map(describe, loaded)) == list(map(describe, graphs))


def with_feature(value):
    g = cases.simple()
    g.ndata["odd"] = value
    return [cases.simple(), g]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda: ([cases.simple(), None],), "NoneType"),
        (lambda: (cases.simple(), torch.ones(1)), "labels must be a dict"),
        (lambda: (cases.simple(), {"y": [1]}), "'y'.*must be a tensor"),
        (lambda: (cases.simple(), {1: torch.ones(1)}), "must be a string"),
        (lambda: (cases.simple(), None, "dense"), "formats must be"),
        (lambda: (cases.simple().formats("coo"), None, "csr"), "restricted to coo"),
        (lambda: (with_feature(torch.eye(5).to_sparse()),), "'odd'.*dense"),
        (lambda: (with_feature(dgl.LazyFeature()),), "'odd'.*LazyFeature"),
        (lambda: (cases.simple().to("meta"),), "on meta"),
    ],
)
def test_what_cannot_be_saved_changes_nothing(tmp_path, arguments, cause):
    path = tmp_path / "g.bin"
    path.write_text("old")
    with pytest.raises(dgl.DGLError, match=cause):
        dgl.save_graphs(path, *arguments())
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_tensors_load_as_dgls_own_arrays(tmp_path):
    dgl.save_tensors(tmp_path / "t", {"x": torch.arange(2)})
    loaded = dgl.load_tensors(tmp_path / "t", return_dgl_ndarray=True)
    assert loaded["x"].asnumpy().tolist() == [0, 1]
