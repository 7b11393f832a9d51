"""Protein interactions in 24 human tissues (Zitnik, Leskovec 2017)."""

from pathlib import Path
from typing import SupportsIndex

import numpy as np
import torch
from torch import Tensor

from edgewise.base import NID
from edgewise.data._builtin import Fields, ModeDataset
from edgewise.data._cache import Stored, read_graphs
from edgewise.data._files import floats, longs, read_array, read_json, reading
from edgewise.data._removed import removed
from edgewise.graph import DGLGraph, from_networkx
from edgewise.transforms import node_subgraph

__all__ = ["LegacyPPIDataset", "PPIDataset"]


class PPIDataset(ModeDataset):
    """The 20 "train", 2 "valid" or 2 "test" graphs, with "feat" and 121 binary "label"s per node.

    `graph` is all of them as one.

    Args:
        mode: "train", "valid" or "test". Default: "train".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.PPIDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _ARCHIVE, _SLOW = "ppi", "ppi.zip", True
    num_classes = num_labels = 121

    def _files(self) -> list[str]:
        parts = "graph.json", "feats.npy", "labels.npy", "graph_id.npy"
        return [f"{self.mode}_{part}" for part in parts]

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, f"{self.mode}_dgl_graph_list.bin")

    def _read_dgl_cache(self, path: Path) -> Stored:
        whole = read_graphs(path.with_name(f"{self.mode}_dgl_graph.bin"))[0]
        return whole + read_graphs(path)[0], {}

    def _read(self, folder: Path) -> Stored:
        import networkx

        graph_file, *array_files = (folder / name for name in self._files())
        features, labels, owners = map(read_array, array_files)
        with reading(graph_file):
            data = read_json(graph_file)
            links = networkx.DiGraph() if data.get("directed") else networkx.Graph()
            links.add_nodes_from(node["id"] for node in data["nodes"])
            links.add_edges_from((link["source"], link["target"]) for link in data["links"])
        whole = from_networkx(networkx.DiGraph(links))
        if not whole.num_nodes() == len(features) == len(labels) == len(owners):
            raise ValueError("its files differ in their number of nodes")
        graphs = [whole]
        for owner in np.unique(owners):
            nodes = np.flatnonzero(owners == owner)
            graphs.append(g := node_subgraph(whole, longs(nodes)))
            g.ndata.update({"feat": floats(features[nodes]), "label": floats(labels[nodes])})
        return graphs, {}

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        self.graph, *self.graphs = graphs
        self._graphs = self.graphs

    @removed("dataset[i].ndata['feat']")
    def features(self) -> np.ndarray:
        return self._of_all_graphs("feat")

    @removed("dataset[i].ndata['label']")
    def labels(self) -> np.ndarray:
        return self._of_all_graphs("label")

    def _of_all_graphs(self, key: str) -> np.ndarray:
        """A row for each node of `graph`."""
        values, nodes = (torch.cat([g.ndata[name] for g in self.graphs]) for name in (key, NID))
        return values[nodes.argsort()].numpy()

    def __getitem__(self, item: SupportsIndex) -> DGLGraph:
        return self._graph_at(item)


class LegacyPPIDataset(PPIDataset):
    """`PPIDataset` whose items are (graph, features, labels).

    Args:
        mode: "train", "valid" or "test". Default: "train".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, features, labels = dgl.data.LegacyPPIDataset("train")[0]  # doctest: +SKIP
    """

    def __getitem__(self, item: SupportsIndex) -> tuple[DGLGraph, Tensor, Tensor]:  # type: ignore[override]
        g = super().__getitem__(item)
        return g, g.ndata["feat"], g.ndata["label"]
