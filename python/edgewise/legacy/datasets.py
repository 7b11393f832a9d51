"""Gives the built-in data sets the attributes that they had before DGL 1.0."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.base import NID
from edgewise.data._splits import MASKS
from edgewise.data.citation_graph import CitationGraphDataset
from edgewise.data.gnn_benchmark import GNNBenchmarkDataset
from edgewise.data.karate import KarateClubDataset
from edgewise.data.knowledge_graph import KnowledgeGraphDataset
from edgewise.data.ppi import PPIDataset
from edgewise.data.rdf import RDFGraphDataset
from edgewise.data.reddit import RedditDataset
from edgewise.data.tree import SSTDataset


@dataclass
class _Removed:
    """Unlike a property, it lets a program assign to the name."""

    name: str
    successor: str
    value: Callable[[Any], Any]

    def __get__(self, dataset: Any, kind: type | None = None) -> Any:
        if dataset is None:
            return self
        message = f"dataset.{self.name} is deprecated. Use {self.successor}."
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        return self.value(dataset)


def _bind(name: str, successor: str, value: Callable[[Any], Any], *kinds: type) -> None:
    for kind in kinds:
        setattr(kind, name, _Removed(name, successor, value))


def _bind_nodes(name: str, key: str, *kinds: type, as_array: bool = False) -> None:
    def value(dataset: Any) -> Any:
        tensor = dataset._g.ndata[key]
        return tensor.numpy(force=True) if as_array else tensor

    _bind(name, f"dataset[0].ndata[{key!r}]", value, *kinds)


def _as_networkx(dataset: CitationGraphDataset) -> Any:
    """It is kept, since programs add their self-loops to it in place."""
    import networkx

    graph = networkx.empty_graph(dataset._g.num_nodes(), networkx.DiGraph)
    graph.add_edges_from(torch.stack(dataset._g.edges(), 1).tolist())
    vars(dataset)["graph"] = graph
    return graph


def _triples(part: str, dataset: KnowledgeGraphDataset) -> np.ndarray:
    g = dataset._g
    src, dst = g.edges()
    return torch.stack([src, g.edata["etype"], dst], 1)[g.edata[f"{part}_edge_mask"]].numpy()


def _of_all_graphs(key: str, dataset: PPIDataset) -> np.ndarray:
    """A row for each node of `dataset.graph`."""
    values, nodes = (torch.cat([g.ndata[name] for g in dataset.graphs]) for name in (key, NID))
    return values[nodes.argsort()].numpy()


def _of_entities(key: str, dataset: RDFGraphDataset) -> Tensor:
    values = dataset._g.nodes[dataset.predict_category].data[key]
    return values.nonzero().squeeze(1) if key in MASKS else values


def _install() -> None:
    _bind("graph", "dataset[0]", _as_networkx, CitationGraphDataset)
    _bind("graph", "dataset[0]", lambda dataset: dataset._g, RedditDataset, RDFGraphDataset)
    _bind(
        "data", "dataset[0]", lambda dataset: [dataset._g], KarateClubDataset, GNNBenchmarkDataset
    )
    _bind("num_labels", "num_classes", lambda dataset: dataset.num_classes, RedditDataset)
    _bind("trees", "list(dataset)", lambda dataset: dataset._graphs, SSTDataset)
    _bind("num_vocabs", "vocab_size", lambda dataset: dataset.vocab_size, SSTDataset)

    _bind_nodes("features", "feat", CitationGraphDataset, RedditDataset)
    _bind_nodes("labels", "label", CitationGraphDataset, as_array=True)
    _bind_nodes("labels", "label", RedditDataset)
    for mask in MASKS:
        _bind_nodes(mask, mask, CitationGraphDataset, RedditDataset, as_array=True)
    for part in ("train", "valid", "test"):
        successor = f"dataset[0].edata['{part}_edge_mask']"
        _bind(part, successor, partial(_triples, part), KnowledgeGraphDataset)
    for name, key in (("features", "feat"), ("labels", "label")):
        _bind(name, f"dataset[i].ndata[{key!r}]", partial(_of_all_graphs, key), PPIDataset)
    for name, key in (("labels", "label"), ("train_idx", "train_mask"), ("test_idx", "test_mask")):
        successor = f"dataset[0].nodes[dataset.predict_category].data[{key!r}]"
        _bind(name, successor, partial(_of_entities, key), RDFGraphDataset)


_install()
