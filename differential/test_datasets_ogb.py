"""The real `ogb` package builds its graphs with us. Both environments need it installed."""

import gzip
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import dgl

sys.modules["outdated"] = None  # or ogb asks PyPI for its latest version
from ogb.graphproppred import DglGraphPropPredDataset, collate_dgl  # noqa: E402
from ogb.linkproppred import DglLinkPropPredDataset  # noqa: E402
from ogb.nodeproppred import DglNodePropPredDataset  # noqa: E402


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: pytest.fail("a download was attempted"))
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path / "default"))


def copy_real(name, root):
    source = Path(os.environ["EDGEWISE_TEST_DATA"], name)
    shutil.copytree(source, root / name, copy_function=shutil.copyfile)
    (root / name).chmod(0o755)
    (root / name / "RELEASE_v1.txt").touch()


def test_molecules(original, tmp_path):
    copy_real("ogbg_molbace", tmp_path)
    for _ in ("first", "cached"):
        dataset = DglGraphPropPredDataset("ogbg-molbace", root=str(tmp_path))
        original.agrees([dataset[i] for i in range(len(dataset))])
    train = dataset[dataset.get_idx_split()["train"]]
    loader = torch.utils.data.DataLoader(train, batch_size=32, collate_fn=collate_dgl)
    original.agrees(next(iter(loader)))
    task = dgl.data.AsGraphPredDataset(dataset)
    original.agrees([task.val_idx, task.num_tasks, task.node_feat_size, task.edge_feat_size])


def test_a_stand_in_for_arxiv(original, tmp_path):
    nodes, edges, random = 200, 900, np.random.RandomState(0)
    train, valid, test = np.split(random.permutation(nodes), [100, 150])
    tables = {
        "raw/edge": random.randint(nodes, size=(edges, 2)),
        "raw/num-node-list": [nodes],
        "raw/num-edge-list": [edges],
        "raw/node-feat": random.randn(nodes, 128).round(4),
        "raw/node_year": random.randint(1990, 2021, nodes),
        "raw/node-label": random.randint(40, size=nodes),
        "split/time/train": train,
        "split/time/valid": valid,
        "split/time/test": test,
    }
    for name, table in tables.items():
        path = tmp_path / f"ogbn_arxiv/{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        with gzip.open(path, "wt") as file:
            np.savetxt(file, table, "%s", delimiter=",")
    (tmp_path / "ogbn_arxiv/RELEASE_v1.txt").touch()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    for _ in ("first", "cached"):
        dataset = DglNodePropPredDataset("ogbn-arxiv", root=str(tmp_path))
        g = dataset[0][0].to(device)
        assert (g.device.type, g.num_edges()) == (device.type, edges)
        original.agrees([g.cpu(), dataset[0][1], dataset.get_idx_split()])
    task = dgl.data.AsNodePredDataset(dataset)
    original.agrees([task[0], task.train_idx, task.num_classes])


def test_drug_interactions(original, monkeypatch, tmp_path):
    copy_real("ogbl_ddi", tmp_path)
    for _ in ("first", "cached"):
        dataset = DglLinkPropPredDataset("ogbl-ddi", root=str(tmp_path))
        original.agrees(dataset[0])
    # The real split is not among the test data.
    pairs = {"edge": torch.randint(99, (5, 2)), "edge_neg": torch.randint(99, (7, 2))}
    split = original.take(dict.fromkeys(("train", "valid", "test"), pairs))
    monkeypatch.setattr(dataset, "get_edge_split", lambda: split)
    task = dgl.data.AsLinkPredDataset(dataset)
    original.agrees([task.val_edges, task.test_edges, task.train_graph.num_edges()])
