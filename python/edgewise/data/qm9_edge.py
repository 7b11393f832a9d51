"""QM9 with bonds as edges, and the features of Gilmer et al. (2017)."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, SupportsIndex

import torch

from edgewise.data._builtin import BuiltinDataset, one_of
from edgewise.data._cache import Stored
from edgewise.data._files import read_arrays
from edgewise.data._graphs import make, starts_of
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.graph import DGLGraph

__all__ = ["QM9Edge", "QM9EdgeDataset"]


class QM9EdgeDataset(BuiltinDataset):
    """Pairs of a molecule and the properties `label_keys`, by default all `keys` as a 1 x 19 row.

    `ndata` holds "pos" and "attr", and `edata` holds "edge_attr".

    Args:
        label_keys: The properties to predict, among `keys`. By default, all.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.QM9EdgeDataset()[0]  # doctest: +SKIP
    """

    keys: ClassVar = [
        *("mu", "alpha", "homo", "lumo", "gap", "r2", "zpve", "U0", "U", "H", "G", "Cv"),
        *("U0_atom", "U_atom", "H_atom", "G_atom", "A", "B", "C"),
    ]
    map_dict: ClassVar = {key: i for i, key in enumerate(keys)}

    def __init__(
        self,
        label_keys: Sequence[str] | None = None,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        self.label_keys = None
        if label_keys is not None:
            known = self.map_dict
            self.label_keys = [known[one_of(key, known, "label key", self)] for key in label_keys]
        self.num_tasks = self.num_labels = len(self.keys if label_keys is None else label_keys)
        url = _get_dgl_url("dataset/qm9_edge.npz")
        super().__init__("qm9Edge", url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return ["qm9_edge.npz"]

    def _dgl_folder(self) -> Path:
        return Path(self.raw_dir)

    def _read(self, folder: Path) -> Stored:
        path = folder / self._files()[0]
        nodes = read_arrays(path, "n_node", "node_attr", "node_pos")
        edges = read_arrays(path, "n_edge", "edge_attr", "src", "dst")
        self.n_node, self.node_attr, self.node_pos = nodes
        self.n_edge, self.edge_attr, self.src, self.dst = edges
        self.n_cumsum, self.ne_cumsum = starts_of(*nodes), starts_of(*edges)
        [self.targets] = read_arrays(path, "targets")
        return [], {}

    def __getitem__(self, idx: SupportsIndex) -> tuple[DGLGraph, torch.Tensor]:
        idx = range(len(self))[idx]
        nodes, edges = (slice(*starts[idx : idx + 2]) for starts in (self.n_cumsum, self.ne_cumsum))
        targets = self.targets[idx][self.label_keys]
        rows = self.node_pos[nodes], self.node_attr[nodes], self.edge_attr[edges], targets
        pos, attr, edge_attr, label = (torch.tensor(each, dtype=torch.float32) for each in rows)
        fields = {"pos": pos, "attr": attr}, {"edge_attr": edge_attr}
        return self._transformed(make(self.src[edges], self.dst[edges], len(pos), *fields)), label

    def __len__(self) -> int:
        return len(self.n_node)


QM9Edge = QM9EdgeDataset
