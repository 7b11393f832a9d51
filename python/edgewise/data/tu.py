"""The TU collection of graph classification and regression sets (Morris et al. 2020)."""

from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
import torch
from torch import Tensor

from edgewise.base import EID, NID
from edgewise.data._builtin import BuiltinDataset, Fields
from edgewise.data._cache import Stored, read_graphs
from edgewise.data._files import floats, longs, read_numbers
from edgewise.data._graphs import separate
from edgewise.data._pickles import read_pickle
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph

__all__ = ["LegacyTUDataset", "TUDataset"]


class _TUFiles(BuiltinDataset):
    """`NAME_A.txt` lists edges and `NAME_graph_indicator.txt` each node's graph, counting from 1.

    The other files are optional, and have a row for each graph, node or edge.
    """

    _url = "https://www.chrsmrrs.com/graphkerneldatasets/{}.zip"
    graph_lists: list[DGLGraph]
    graph_labels: Tensor | None

    def _files(self) -> list[str]:
        return [f"{self.name}_A.txt", f"{self.name}_graph_indicator.txt"]

    def _dgl_folder(self) -> Path:
        return Path(self.raw_path, self.name)

    def _places(self) -> list[Path]:
        return [*super()._places(), self._own_folder() / self.name]  # as older DGLs unpack it

    def _table(
        self, folder: Path, part: str, dtype: type[np.generic] = np.int64
    ) -> np.ndarray | None:
        path = folder / f"{self.name}_{part}.txt"
        return read_numbers(path, dtype) if path.exists() else None

    def _separate(self, folder: Path, ndata: Fields, edata: Fields) -> list[DGLGraph]:
        edge_file, owner_file = (folder / name for name in self._files())
        owners = longs(read_numbers(owner_file, columns=1)[:, 0])
        if not 0 < len(owners) > owners.max() - owners.min():
            raise DGLError(f"{owner_file.name} does not number the graphs one by one")
        first = min(int(owners.min()), 1)  # a few people count from 0
        src, dst = longs(read_numbers(edge_file, columns=2).T) - first
        owners = owners - owners.min()
        ndata = {**ndata, NID: torch.arange(len(owners))}
        edata = {**edata, EID: torch.arange(len(src))}
        return separate(owners, src, dst, int(owners.max()) + 1, ndata, edata, by_source=True)

    def _classes(self, labels: np.ndarray) -> Tensor:
        return longs(np.unique(labels, return_inverse=True)[1].reshape(labels.shape))

    def _targets(self, folder: Path, count: int) -> Tensor | None:
        """Classes numbered from 0, or else values to predict."""
        if (table := self._table(folder, "graph_labels")) is not None:
            targets = self._classes(table)
        elif (table := self._table(folder, "graph_attributes", np.float64)) is not None:
            targets = torch.from_numpy(table)
        else:
            return None
        if len(targets) != count:
            raise DGLError(f"there are {len(targets)} labels for {count} graphs")
        return targets

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        self.graph_lists, self.graph_labels = graphs, fields.get("labels")
        self.max_num_node = max((g.num_nodes() for g in graphs), default=0)
        labels = fields.get("last_class", self.graph_labels)
        self.num_labels = None
        if labels is not None and not labels.is_floating_point():
            self.num_labels = int(labels.max()) + 1

    @property
    def num_classes(self) -> int | None:
        """None for regression."""
        return self.num_labels

    def statistics(self) -> tuple[int, int | None, int]:
        """The width of the node features, the number of classes and the largest graph's size."""
        ndata = self.graph_lists[0].ndata
        widths = (ndata[key].shape[1] for key in ("feat", "node_attr") if key in ndata)
        return next(widths, 0), self.num_labels, self.max_num_node

    def __getitem__(self, idx: SupportsIndex) -> Any:
        """A graph and its label, or the graph alone if the set has no labels."""
        g = self._transformed(self.graph_lists[idx])
        return g if self.graph_labels is None else (g, self.graph_labels[idx])

    def __len__(self) -> int:
        return len(self.graph_lists)


class TUDataset(_TUFiles):
    """Pairs of a graph and its label, by the set's name, such as "MUTAG" or "ENZYMES".

    As far as the set has them, `ndata` holds "node_labels" and "node_attr", and `edata` holds
    "edge_labels" and the edge attributes, which DGL calls "node_labels" too. Labels count from 0.

    Args:
        name: The set's name in the collection.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.TUDataset("MUTAG")[0]  # doctest: +SKIP
    """

    def __init__(
        self,
        name: str,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        url = self._url.format(name)
        super().__init__(name, url, raw_dir, (), force_reload, verbose, transform)

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, f"tu_{self.name}.bin")

    def _read(self, folder: Path) -> Stored:
        ndata: Fields = {}
        edata: Fields = {}
        for kind, fields, key in (("node", ndata, "node_attr"), ("edge", edata, "node_labels")):
            if (labels := self._table(folder, f"{kind}_labels")) is not None:
                fields[f"{kind}_labels"] = longs(labels - labels.min())
            if (values := self._table(folder, f"{kind}_attributes", np.float64)) is not None:
                fields[key] = torch.from_numpy(values)
        graphs = self._separate(folder, ndata, edata)
        targets = self._targets(folder, len(graphs))
        return graphs, {} if targets is None else {"labels": targets}


class LegacyTUDataset(_TUFiles):
    """`TUDataset` with one node feature, "feat", ready for a model.

    It holds the node attributes, or else the node labels one-hot, or else `hidden_size` ones.
    Classes keep their distances: -1 and 1 become 0 and 2.

    Args:
        name: The set's name in the collection.
        use_pandas: A hint on how to read the files. Default: False.
        hidden_size: The width of "feat" where the nodes have neither attributes nor labels.
            Default: 10.
        max_allow_node: Larger graphs are left out. By default all are kept.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.LegacyTUDataset("MUTAG")[0]  # doctest: +SKIP
    """

    def __init__(
        self,
        name: str,
        use_pandas: bool = False,
        hidden_size: int = 10,
        max_allow_node: int | None = None,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        self.use_pandas, self.hidden_size = use_pandas, hidden_size
        self.max_allow_node = max_allow_node
        key = name, use_pandas, hidden_size, max_allow_node
        url = self._url.format(name)
        super().__init__(name, url, raw_dir, key, force_reload, verbose, transform)

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, f"legacy_tu_{self.name}_{self.hash}.bin")

    def _read_dgl_cache(self, path: Path) -> Stored:
        graphs, fields = read_graphs(path)
        if (count := read_pickle(path.with_suffix(".pkl"))["num_labels"]) is not None:
            fields["last_class"] = torch.tensor(int(count) - 1)
        return graphs, fields

    def _classes(self, labels: np.ndarray) -> Tensor:
        return longs(labels - labels.min())

    def _read(self, folder: Path) -> Stored:
        ndata, self.data_mode = {}, "constant"
        if (labels := self._table(folder, "node_labels")) is not None:
            ndata["feat"] = torch.nn.functional.one_hot(self._classes(labels[:, 0])).float()
            self.data_mode = "node_label"
        if (values := self._table(folder, "node_attributes", np.float64)) is not None:
            ndata["feat"], self.data_mode = floats(values), "node_attr"
        graphs = self._separate(folder, ndata, {})
        for g in graphs if self.data_mode == "constant" else ():
            g.ndata["feat"] = torch.ones(g.num_nodes(), self.hidden_size)
        limit = self.max_allow_node or float("inf")
        kept = [i for i, g in enumerate(graphs) if g.num_nodes() <= limit]
        if (targets := self._targets(folder, len(graphs))) is None:
            return [graphs[i] for i in kept], {}
        targets = targets.squeeze(1)
        return [graphs[i] for i in kept], {"labels": targets[kept], "last_class": targets.max()}
