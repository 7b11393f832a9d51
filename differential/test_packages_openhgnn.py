"""OpenHGNN's own trainers, on a small typed graph. Each step's loss must be DGL's."""

import itertools
import types

import numpy as np
import pytest
import torch
import yaml
from packages import TOLERANCE

import dgl

# isort: split
import openhgnn
from openhgnn.dataset import AsLinkPredictionDataset, AsNodeClassificationDataset

COUNTS = {"paper": 60, "author": 30, "subject": 12}
PATHS = {
    f"P{other[0].upper()}P": [
        ("paper", f"paper-{other}", other),
        (other, f"{other}-paper", "paper"),
    ]
    for other in ("author", "subject")
}
# The other models need data sets of their own, or fail on this graph under DGL too.
LINK_PREDICTORS = "CompGCN GIN HGT HetSANN RGAT RGCN RSHN Rsage SimpleHGN ieHGCN"
CLASSIFIERS = f"{LINK_PREDICTORS} GTN HAN HPN MHNF fastGTN general_HGNN homo_GNN"


class Papers(dgl.data.DGLDataset):
    num_classes, meta_paths_dict, meta_paths = 3, PATHS, list(PATHS.values())

    def __init__(self):
        super().__init__("papers")

    def process(self):
        random, edges = np.random.default_rng(0), {}
        for there, back in PATHS.values():
            pairs = random.random((COUNTS["paper"], COUNTS[there[2]])) < 0.1
            pairs[np.arange(60), np.arange(60) % COUNTS[there[2]]] = True
            edges[there] = pairs.nonzero()
            edges[back] = edges[there][::-1]
        self.g = dgl.heterograph(edges)
        for ntype, count in COUNTS.items():
            self.g.nodes[ntype].data["h"] = torch.tensor(random.random((count, 8))).float()
        papers = self.g.nodes["paper"].data
        papers["label"] = torch.tensor(random.integers(3, size=60))
        for i, part in enumerate(("train", "val", "test")):
            papers[f"{part}_mask"] = torch.arange(60) % 3 == i

    def __getitem__(self, index):
        return self.g

    def __len__(self):
        return 1


@pytest.fixture
def train(original, monkeypatch, tmp_path):
    """Runs an experiment from DGL's weights and draws, with no dropout, and compares."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path))
    losses, backward = [], torch.Tensor.backward
    add_group = torch.optim.Optimizer.add_param_group
    draw, walk = dgl.dataloading.negative_sampler.Uniform.__call__, dgl.sampling.random_walk

    def with_same_weights(optimizer, group):
        add_group(optimizer, group)
        for weight in optimizer.param_groups[-1]["params"]:
            weight.data.copy_(original.take(weight))

    def same_negatives(*arguments):
        return {etype: tuple(ends) for etype, ends in original.take(draw(*arguments)).items()}

    def noted(loss, *arguments, **options):
        losses.append(loss.detach())
        backward(loss, *arguments, **options)

    monkeypatch.setattr(torch.optim.Optimizer, "add_param_group", with_same_weights)
    monkeypatch.setattr(dgl.dataloading.negative_sampler.Uniform, "__call__", same_negatives)
    monkeypatch.setattr(dgl.sampling, "random_walk", lambda *a, **k: original.take(walk(*a, **k)))
    monkeypatch.setattr(torch.Tensor, "backward", noted)
    monkeypatch.setattr(torch.nn.Dropout, "__init__", without_rate(torch.nn.Dropout.__init__))
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda x, *_, **__: x)

    def run(model, dataset, task, **options):
        options = {"mini_batch_flag": False, "graphbolt": False, "max_epoch": 3, **options}
        options["optimizer"] = (
            "SGD"  # Adam turns the rounding of a zero gradient into a whole step.
        )
        openhgnn.Experiment(model, dataset, task, use_distributed=False, **options).run()
        assert losses
        original.agrees(losses, **TOLERANCE)

    return run


def without_rate(make):
    return lambda self, p=0.0, inplace=False: make(self, 0.0)


def classified_papers():
    return AsNodeClassificationDataset(Papers(), "papers", target_ntype="paper")


@pytest.mark.parametrize("model", CLASSIFIERS.split())
def test_node_classification(model, train):
    train(model, classified_papers(), "node_classification")


@pytest.mark.parametrize("model", LINK_PREDICTORS.split())
def test_link_prediction(model, train):
    there, back = PATHS["PAP"]
    links = AsLinkPredictionDataset(Papers(), [there], [back], [0.8, 0.1, 0.1])
    train(model, links, "link_prediction")


# With CompGCN, DGL's two loaders train differently on equal blocks. Ours match its DataLoader.
@pytest.mark.parametrize(
    ("model", "graphbolt"),
    [("CompGCN", False), *itertools.product(["RGCN", "RGAT"], [False, True])],
)
def test_minibatches(model, graphbolt, train, monkeypatch, tmp_path):
    papers = classified_papers()
    write_for_graphbolt(papers, tmp_path)
    stored = types.SimpleNamespace(base_dir=str(tmp_path))  # in place of its download
    tasks = "openhgnn.tasks.node_classification"
    monkeypatch.setattr(f"{tasks}.build_dataset_GB", lambda *_, **__: stored)
    options = {"mini_batch_flag": True, "batch_size": 64, "fanout": -1, "use_uva": False}
    train(model, papers, "node_classification", graphbolt=graphbolt, **options)


def write_for_graphbolt(papers, folder):
    def saved(name, values):
        np.save(folder / f"{name}.npy", values.numpy())
        return {"format": "numpy", "path": f"{name}.npy"}

    g, task = papers[0], {"name": "node_classification", "num_classes": 3}
    for part, ids in zip(("train", "validation", "test"), papers.get_split(), strict=True):
        fields = {"seeds": ids, "labels": papers.get_labels()[ids]}
        data = [{"name": name, **saved(part + name, values)} for name, values in fields.items()]
        task[f"{part}_set"] = [{"type": "paper", "data": data}]
    graph = {
        "nodes": [{"type": ntype, "num": count} for ntype, count in COUNTS.items()],
        "edges": [
            {"type": ":".join(etype), **saved(etype[1], torch.stack(g.edges(etype=etype)))}
            for etype in g.canonical_etypes
        ],
    }
    metadata = {"dataset_name": "papers", "graph": graph, "tasks": [task]}
    (folder / "metadata.yaml").write_text(yaml.safe_dump(metadata))
