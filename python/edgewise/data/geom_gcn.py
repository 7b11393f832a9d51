"""Heterophilous graphs with the ten splits of Geom-GCN (Pei et al. 2020)."""

from pathlib import Path

import numpy as np
import torch

from edgewise.data._cache import Stored
from edgewise.data._files import (
    floats,
    longs,
    parse_numbers,
    read_arrays,
    read_numbers,
    read_rows,
    reading,
)
from edgewise.data._graphs import make
from edgewise.data._single_graph import FamilyDataset, VerboseNamedDataset
from edgewise.data._splits import MASKS

__all__ = [
    "ChameleonDataset",
    "CornellDataset",
    "GeomGCNDataset",
    "SquirrelDataset",
    "TexasDataset",
    "WisconsinDataset",
]

_PUBLISHER = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/f1fc0d14b3b019c562737240d06ec83b07d16a8f/"
_TABLES = ["out1_node_feature_label.txt", "out1_graph_edges.txt"]


class GeomGCNDataset(FamilyDataset):
    """`ndata` holds "feat", "label" and three masks, each with a column for each split.

    Args:
        name: Such as "texas".
    """

    def _published_name(self) -> str:
        return self.name

    def _split_files(self, name: str) -> list[str]:
        return [f"{name}_split_0.6_0.2_{i}.npz" for i in range(10)]

    def _files(self) -> list[str]:
        return _TABLES + self._split_files(self.name)

    def _published(self) -> dict[str, str]:
        name = self._published_name()
        paths = [f"new_data/{name}/{file}" for file in _TABLES]
        paths += [f"splits/{file}" for file in self._split_files(name)]
        return {file: _PUBLISHER + path for file, path in zip(self._files(), paths, strict=True)}

    def _features(self, cells: list[str]) -> torch.Tensor:
        return floats(parse_numbers(cells, np.float32, ","))

    def _read(self, folder: Path) -> Stored:
        node_file, edge_file = (folder / name for name in _TABLES)
        with reading(node_file):
            rows = read_rows(node_file, 3, header=True)
            nodes = sorted((int(node), cell, int(label)) for node, cell, label in rows)
            if [row[0] for row in nodes] != list(range(len(nodes))):
                raise ValueError("below its header it must list each node from 0 once")
            ndata = {"feat": self._features([row[1] for row in nodes])}
        ndata["label"] = longs([row[2] for row in nodes])
        splits = [read_arrays(folder / name, *MASKS) for name in self._files_in(folder)[2:]]
        ndata |= zip(MASKS, longs(np.stack(splits, axis=2)).bool(), strict=True)
        dst, src = read_numbers(edge_file, delimiter=None, columns=2, header=True).T
        return [make(src, dst, len(nodes), ndata)], {}


class ChameleonDataset(VerboseNamedDataset, GeomGCNDataset):
    """Wikipedia pages on chameleons, classed by their traffic.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.ChameleonDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "chameleon"


class SquirrelDataset(VerboseNamedDataset, GeomGCNDataset):
    """Wikipedia pages on squirrels, classed by their traffic.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.SquirrelDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "squirrel"


class CornellDataset(VerboseNamedDataset, GeomGCNDataset):
    """WebKB's pages of Cornell University.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.CornellDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "cornell"


class TexasDataset(VerboseNamedDataset, GeomGCNDataset):
    """WebKB's pages of the University of Texas.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.TexasDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "texas"


class WisconsinDataset(VerboseNamedDataset, GeomGCNDataset):
    """WebKB's pages of the University of Wisconsin.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.WisconsinDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "wisconsin"
