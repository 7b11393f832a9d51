"""Pairs of Cora's classes, for community detection (Chen, Li, Bruna 2019)."""

from collections.abc import Sequence
from pathlib import Path
from typing import SupportsIndex

import numpy as np

from edgewise.data._builtin import BuiltinDataset
from edgewise.data._cache import Stored
from edgewise.data._files import SparseMatrix, parse_numbers, read_lines, reading
from edgewise.data._graphs import make
from edgewise.data._pickles import read_pickle
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.graph import DGLGraph, batch

_Item = tuple[DGLGraph, SparseMatrix, np.ndarray]


class CoraBinary(BuiltinDataset):
    """Triples of a graph, its incidence matrix (scipy) and its nodes' labels (numpy).

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, incidence, labels = dgl.data.CoraBinary()[0]  # doctest: +SKIP
    """

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        url = _get_dgl_url("dataset/cora_binary.zip")
        super().__init__("cora_binary", url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return ["graphs.txt", "labels.txt", "pmpds.pkl"]

    def _read(self, folder: Path) -> Stored:
        graph_file, label_file, matrix_file = (folder / name for name in self._files())
        self.graphs = [make(ends[:, 0], ends[:, 1], None) for ends in _read_sections(graph_file)]
        self.labels = [labels[:, 0] for labels in _read_sections(label_file)]
        self.pmpds = read_pickle(matrix_file)
        if not len(self.graphs) == len(self.labels) == len(self.pmpds):
            raise ValueError("its files differ in their number of graphs")
        return self.graphs, {}

    def __getitem__(self, i: SupportsIndex) -> _Item:
        return self._graph_at(i), self.pmpds[i], self.labels[i]

    @staticmethod
    def collate_fn(cur: Sequence[_Item]) -> _Item:
        """Join a list of items into one.

        Args:
            cur: The items.

        Returns:
            (a batch of their graphs, a block-diagonal matrix, their labels joined).
        """
        from scipy.sparse import block_diag

        graphs, matrices, labels = zip(*cur, strict=True)
        return batch(graphs), block_diag(matrices), np.concatenate(labels)


def _read_sections(path: Path) -> list[np.ndarray]:
    """Tables of whole numbers, each below a line that starts with "graph"."""
    sections: list[list[str]] = [[]]
    for line in read_lines(path):
        if line.startswith("graph"):
            sections.append([])
        else:
            sections[-1].append(line)
    with reading(path):
        return [parse_numbers(lines, np.int64) for lines in sections if lines]
