"""Applies the models that Edgewise 0.1 stored, in format version 1."""

import sys
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.columns.features import Quantity
from edgewise.cli.edge_table import read_edges
from edgewise.cli.model_file import Stored
from edgewise.cli.node_table import NodeTable
from edgewise.cli.settings import Request
from edgewise.cli.targets import Classes
from edgewise.data._tables import cells, positions
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph
from edgewise.nn import GATConv, GraphConv, SAGEConv
from edgewise.ops import copy_u_mean
from edgewise.transforms import add_reverse_edges, add_self_loop, remove_self_loop

_HOPS = 6


def predict_version_1(model: Stored, request: Request) -> pd.DataFrame:
    """The classes that `model` gives the nodes in the tables of `request`."""
    request.refuse("weight", "relation", because="the model was trained without it")
    saved, table = model.settings, None
    names = [feature["name"] for feature in saved["features"]]
    if request.node_file:
        header = [request.id or saved["id_column"], *names]
        table = NodeTable(request.node_file, request.dialect(), header, request.id, header[:1])
        as_text = [table.require(f["name"]) for f in saved["features"] if f["categories"]]
        table.load([*map(table.require, names)], as_text)
    elif names:
        raise DGLError(f"predict: the model needs --nodes, with the columns {names}.")
    else:
        request.refuse("id", because="it is about the nodes' table. Give --nodes too")
    src, dst = (request.src, request.dst) if request.src or request.dst else saved["ends"]
    assert request.edge_file is not None
    nodes = table.known(request.add_nodes) if table else None
    listed = read_edges(request.edge_file, request.dialect(), src, dst, nodes)

    g = listed.g if saved["directed"] else add_reverse_edges(listed.g, exclude_self=False)
    g = g if saved["kind"] == "sage" else add_self_loop(remove_self_loop(g))
    parts = [_encode(table, feature, g.num_nodes()) for feature in saved["features"] if table]
    if saved["known_labels"]:
        parts += _surroundings(g, _known_labels(saved, listed.ids, listed.g), len(saved["classes"]))
    device, x = request.torch_device(), torch.cat(parts, 1)
    g, layers = g.to(device), _layers(saved, x.shape[1])
    model.load_into(layers)
    with torch.no_grad():
        layers.to(device).eval()
        outputs = layers["second"](g, layers["first"](g, x.to(device)).flatten(1)).flatten(1)
    target = Classes(saved["classes"])
    return pd.DataFrame({"id": listed.ids, **target.columns(target.activate(outputs))})


def _layers(saved: dict[str, Any], features: int) -> torch.nn.ModuleDict:
    hidden, classes = saved["hidden"], len(saved["classes"])
    pair: tuple[torch.nn.Module, torch.nn.Module]
    if saved["kind"] == "gcn":
        pair = GraphConv(features, hidden, activation=F.relu), GraphConv(hidden, classes)
    elif saved["kind"] == "sage":
        pair = (
            SAGEConv(features, hidden, "mean", activation=F.relu),
            SAGEConv(hidden, classes, "mean"),
        )
    else:
        pair = GATConv(features, 8, 8, activation=F.elu), GATConv(64, classes, 1)
    return torch.nn.ModuleDict({"first": pair[0], "second": pair[1]})


def _encode(table: NodeTable, feature: dict[str, Any], num_nodes: int) -> Tensor:
    """Nodes past the table's end have every value missing."""
    column = table.values[table.require(feature["name"])]
    if feature["categories"]:
        rows = cells.texts(column).to_numpy()[:, None] == np.array(feature["categories"], object)
    else:
        quantity = Quantity(*(feature[key] for key in ("name", "mean", "scale", "marks_missing")))
        rows = quantity.encode(table, column)
    x = torch.zeros(num_nodes, rows.shape[1])
    x[:, -1] = feature["marks_missing"]
    x[: len(rows)] = torch.tensor(rows)
    return x


def _surroundings(g: DGLGraph, known: Tensor, classes: int) -> list[Tensor]:
    near = far = reached = copy_u_mean(g, (known[:, None] == torch.arange(classes)).float())
    for _ in range(_HOPS - 1):
        reached = copy_u_mean(g, reached)
        far = far + reached
    degrees = torch.stack([g.in_degrees(), g.out_degrees()], 1).float().log1p() / 4
    return [degrees, F.normalize(near, p=1), F.normalize(far, p=1)]


def _known_labels(saved: dict[str, Any], ids: pd.Index, g: DGLGraph) -> Tensor:
    """The training labels, or -1. On another graph the same ids mean other nodes."""

    def find(wanted: list[str]) -> Tensor:
        return torch.from_numpy(positions(ids, pd.Index(wanted, dtype=object)))

    pairs = find([node for pair in saved["landmarks"] for node in pair]).view(-1, 2)
    u, v = pairs[(pairs >= 0).all(1)].T
    found = g.has_edges_between(u, v) | g.has_edges_between(v, u)
    known = torch.full((len(ids),), -1)
    if 2 * found.sum() > len(found):
        nodes = find([*saved["known_labels"]])
        known[nodes[nodes >= 0]] = torch.tensor([*saved["known_labels"].values()])[nodes >= 0]
    elif not saved["features"]:
        raise DGLError(
            "predict: the model has no features, only the labels of the graph that it learnt from, "
            "and these edges are not that graph's. Train on this one."
        )
    else:
        print(
            "These edges are not those of the training graph, so its labels cannot help. Without "
            f"them the model's validation accuracy was {saved['accuracy_without_labels']:.1%}.",
            file=sys.stderr,
        )
    return known
