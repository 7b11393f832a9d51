"""Files and pickles that DGL writes open here, and DGL opens the files that Edgewise writes."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import dgl
from dgl.data.utils import load_labels, load_tensors, save_tensors

IDTYPES = [torch.int32, torch.int64]
DTYPES = [
    torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.float16, torch.bfloat16,
    torch.float32, torch.float64, torch.complex64, torch.complex128,
]  # fmt: skip


def pairs(rows, columns, count, idtype):
    positions = torch.arange(count)
    return (positions * 7 % 11 % rows).to(idtype), (positions**2 % 13 % columns).to(idtype)


def plain(idtype):
    g = dgl.graph(pairs(9, 9, 30, idtype), num_nodes=10)
    g.ndata["x"], g.edata["w"] = torch.arange(20.0).view(10, 2), torch.arange(30)
    return g


def typed(idtype):
    relations = {
        ("user", "buys", "item"): pairs(5, 3, 9, idtype),
        ("item", "is bought by", "user"): pairs(3, 5, 7, idtype),
        ("user", "knows", "user"): pairs(5, 5, 6, idtype),
        ("shop", "knows", "user"): pairs(1, 1, 0, idtype),
    }
    g = dgl.heterograph(relations, {"user": 6, "item": 3, "shop": 0, "lone": 2})
    g.nodes["user"].data["x"] = torch.arange(6.0)
    g.edges["buys"].data["w"] = torch.ones(9, 0, 2)
    return g


def ids(idtype, *values):
    return torch.tensor(values, dtype=idtype)


def from_csr(t):
    return dgl.graph(("csr", (ids(t, 0, 2, 3, 3), ids(t, 2, 1, 0), ids(t, 1, 2, 0))))


def grown(t):
    g = dgl.DGLGraph().astype(t)
    g.add_nodes(3)
    g.add_edges(ids(t, 2, 4), ids(t, 0, 0))
    return g


GRAPHS = {
    "plain": plain,
    "typed": typed,
    "empty": lambda t: dgl.graph(([], []), idtype=t),
    "grown": grown,
    "from csr": from_csr,
    "from csc": lambda t: dgl.graph(("csc", (ids(t, 0, 2, 3, 3), ids(t, 2, 1, 0), ids(t)))),
    "csr only": lambda t: typed(t).formats("csr"),
    "csc only": lambda t: typed(t).formats("csc"),
    "reversed": lambda t: dgl.reverse(typed(t), copy_edata=True),
    "subgraph": lambda t: dgl.node_subgraph(plain(t), ids(t, 4, 0, 7, 1)),
    "typed subgraph": lambda t: dgl.node_subgraph(typed(t), {"user": ids(t, 1, 0, 4)}),
    "edge subgraph": lambda t: dgl.edge_subgraph(plain(t), ids(t, 5, 2)),
    "in subgraph": lambda t: dgl.in_subgraph(typed(t), {"item": ids(t, 1)}),
    "frontier": lambda t: dgl.sampling.sample_neighbors(typed(t), {"item": ids(t, 1)}, 2),
    "one relation": lambda t: typed(t)["buys"],
    "flattened": lambda t: dgl.to_homogeneous(typed(t)),
    "looped": lambda t: dgl.add_self_loop(plain(t)),
    "simple": lambda t: dgl.to_simple(typed(t)),
    "compact": lambda t: dgl.compact_graphs(typed(t)),
    "part of a batch": lambda t: dgl.unbatch(dgl.batch([typed(t), typed(t)]))[1],
    "batch": lambda t: dgl.batch([plain(t), plain(t)]),
    "sorted by tag": lambda t: dgl.sort_csr_by_tag(plain(t), torch.arange(10) % 3),
    "block as a graph": lambda t: dgl.block_to_graph(dgl.to_block(plain(t))),
}
PICKLED = {
    **{name: make for name, make in GRAPHS.items() if name != "csc only"},  # DGL cannot
    "block": lambda t: dgl.to_block(plain(t)),
    "typed block": lambda t: dgl.to_block(typed(t)),
    "part of a block": lambda t: dgl.edge_subgraph(
        dgl.create_block(pairs(5, 3, 9, t)), ids(t, 1, 4), relabel_nodes=False
    ),
    "typed batch": lambda t: dgl.batch([typed(t)] * 3),
}


def as_dgl_wrote_it(path, original):
    path.write_bytes(original.take(path.read_bytes()))
    return str(path)


@pytest.mark.parametrize("idtype", IDTYPES)
@pytest.mark.parametrize("formats", [None, "csr", "csc", ["coo", "csr", "csc"]])
@pytest.mark.parametrize("name", GRAPHS)
def test_files_of_dgl_open(original, tmp_path, name, formats, idtype):
    path, formats = tmp_path / "g", None if "only" in name else formats
    dgl.save_graphs(str(path), [plain(idtype), GRAPHS[name](idtype)], {"y": torch.ones(2)}, formats)
    (g,), labels = dgl.load_graphs(as_dgl_wrote_it(path, original), [1])
    original.agrees([g.formats(), g.ntypes, g.canonical_etypes, labels, load_labels(str(path))])
    for stored in g.formats()["created"]:
        for etype in g.canonical_etypes:
            # Where DGL was given no edge ids it has none, and Edgewise spells them out.
            original.agrees(g.adj_tensors(stored, etype)[: 2 if name == "from csc" else 3])
    original.agrees(g.formats(["coo", "csr", "csc"]))


def test_tensor_files_of_dgl_open(original, tmp_path):
    for tensors in ({}, {str(dtype): torch.arange(6).view(2, 3).to(dtype) for dtype in DTYPES}):
        save_tensors(str(tmp_path / "t"), tensors)
        original.agrees(load_tensors(as_dgl_wrote_it(tmp_path / "t", original)))


def through_pickle(value, protocol, original):
    if protocol != "torch":
        return pickle.loads(original.take(pickle.dumps(value, protocol)))
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(original.take(file.getvalue())), weights_only=False)


@pytest.mark.parametrize("idtype", IDTYPES)
@pytest.mark.parametrize("name", PICKLED)
def test_pickles_of_dgl_open(original, name, idtype):
    g = through_pickle(PICKLED[name](idtype), 4, original)
    original.agrees([g, g.ntypes, g.batch_size])
    original.agrees([g.batch_num_edges(etype).tolist() for etype in g.canonical_etypes])


def ones(shape, dtype, ctx, id_range):
    return torch.ones(shape, dtype=dtype)


class Named(dgl.DGLGraph):
    pass


class Graphs(dgl.data.DGLDataset):
    def process(self):
        self.graphs = [plain(torch.int64), typed(torch.int64)]

    def __getitem__(self, i):
        return self.graphs[i]

    def __len__(self):
        return 2


@pytest.mark.parametrize("protocol", [0, 1, 2, 3, 4, 5, "torch"])
def test_what_surrounds_a_pickled_graph(original, protocol):
    g, own = plain(torch.int64), Named()
    g.ndata["learnt"], g.ndata["mask"] = torch.nn.Parameter(torch.ones(10)), torch.ones(10).bool()
    g.set_n_initializer(ones, "x")
    g.batch_num_nodes()
    own.name, own.itself = "mine", own
    value = [g, g.clone(), own, g._graph, dgl.data.Subset(Graphs("two"), [1, 0])]
    g, twin, own, index, subset = through_pickle(value, protocol, original)
    original.agrees(g.ndata["learnt"].requires_grad)
    g.add_nodes(1)
    original.agrees([g, twin, g.batch_num_nodes(), index.num_edges(0), subset[0], subset[1]])
    original.agrees([type(own).__name__, own.name, own.itself is own])


def test_pickled_views_and_placeholders(original):
    g, lazy = typed(torch.int64), plain(torch.int64)
    dgl.set_node_lazy_features(lazy, ["later"])
    views = [g.ndata, g.edata, g.nodes["user"].data, lazy.edata, lazy.edges[[3, 1]].data]
    views, lazy = through_pickle([views, lazy], 4, original)
    original.agrees([view[name] for view, name in zip(views, "xwxww", strict=True)])
    original.agrees(lazy.ndata["later"].name)


@pytest.mark.parametrize(
    "make",
    [
        lambda: dgl.data.KarateClubDataset(transform=dgl.AddSelfLoop()),
        lambda: dgl.data.MiniGCDataset(8, 10, 20, save_graph=False),
        lambda: dgl.data.AsGraphPredDataset(dgl.data.MiniGCDataset(8, 10, 20), [0.5, 0.25, 0.25]),
    ],
)
def test_pickled_data_sets(original, make, tmp_path, monkeypatch):
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path))
    dataset = through_pickle(make(), 4, original)
    original.agrees([len(dataset), dataset[0], dataset.num_classes, dataset.name])


# Reads each file that is named, and stores what DGL sees in it.
READ_IN_DGL = """
import sys, torch, dgl
from conftest import plain
for path in sys.argv[2:]:
    graphs, labels = dgl.load_graphs(path)
    graphs += dgl.load_graphs(path, [len(graphs) - 1, 0])[0]
    torch.save(plain([[g.formats(["coo", "csr", "csc"]) for g in graphs], labels]), path)
torch.save(dgl.data.utils.load_tensors(sys.argv[1]), sys.argv[1])
"""


def test_dgl_opens_our_files(original, tmp_path):
    from conftest import assert_same
    from conftest import plain as described

    python = original.take(sys.executable)
    if python == sys.executable:
        return
    tensors = {str(dtype): torch.arange(70_000).to(dtype) for dtype in DTYPES}
    save_tensors(tmp_path / "tensors", {**tensors, "mask": torch.tensor([True, False])})
    makers = [make for name, make in GRAPHS.items() if "only" not in name]
    graphs = [make(idtype) for make in makers for idtype in IDTYPES]
    paths = [tmp_path / str(i) for i in range(5)]
    for path, formats in zip(paths, [None, "coo", "csr", "csc", ["csc", "coo"]], strict=True):
        dgl.save_graphs(path, graphs, tensors, formats)
    command = [python, "-c", READ_IN_DGL, tmp_path / "tensors", *paths]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)
    want = described([[*graphs, graphs[-1], graphs[0]], tensors])
    for path in paths:
        assert_same(torch.load(path), want, path.name)
    mask = torch.tensor([1, 0], dtype=torch.uint8)
    assert_same(torch.load(tmp_path / "tensors"), {**tensors, "mask": mask}, "tensors")
