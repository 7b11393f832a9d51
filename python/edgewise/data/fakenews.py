"""How true and fake news spread on Twitter (Dou et al. 2021)."""

from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor

from edgewise.base import EID, NID
from edgewise.data._builtin import Fields, LabelledGraphs, one_of
from edgewise.data._cache import Stored
from edgewise.data._files import longs, read_array, read_numbers, read_sparse
from edgewise.data._graphs import separate
from edgewise.data._splits import MASKS, Subset, masks_of
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.graph import DGLGraph

__all__ = ["FakeNewsDataset"]

_FEATURES = ("bert", "content", "profile", "spacy")


class FakeNewsDataset(LabelledGraphs):
    """Pairs of a tree of retweets and its label, from "gossipcop" or "politifact".

    `feature` has a row of the kind `feature_name` ("bert", "content", "profile" or "spacy") for
    each node of all trees: `ndata[NID]` indexes it. `train_mask`, `val_mask` and `test_mask`
    select graphs.

    Args:
        name: "gossipcop" or "politifact".
        feature_name: The kind of rows in `feature`.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> tree, label = dgl.data.FakeNewsDataset("politifact", "profile")[0]  # doctest: +SKIP
    """

    file_urls: ClassVar = {
        "gossipcop": "dataset/FakeNewsGOS.zip",
        "politifact": "dataset/FakeNewsPOL.zip",
    }
    num_classes = 2

    def __init__(
        self,
        name: str,
        feature_name: str,
        raw_dir: Folder | None = None,
        transform: Transform | None = None,
    ) -> None:
        url = _get_dgl_url(self.file_urls[one_of(name, self.file_urls, "name", self)])
        self.feature_name = one_of(feature_name, _FEATURES, "feature_name", self)
        super().__init__(name, url, raw_dir, transform=transform)

    def _files(self) -> list[str]:
        arrays = "graph_labels", "node_graph_id", "train_idx", "val_idx", "test_idx"
        return ["A.txt", f"new_{self.feature_name}_feature.npz", *(f"{a}.npy" for a in arrays)]

    def _read(self, folder: Path) -> Stored:
        edge_file, feature_file, *array_files = (folder / name for name in self._files())
        labels, owners, *parts = map(read_array, array_files)
        src, dst = longs(read_numbers(edge_file, columns=2).T)
        ids = {NID: torch.arange(len(owners))}, {EID: torch.arange(len(src))}
        graphs = separate(longs(owners), src, dst, len(labels), *ids, by_source=True)
        features = torch.from_numpy(read_sparse(feature_file).toarray())
        fields = {"labels": torch.from_numpy(labels), "feature": features}
        return graphs, fields | masks_of(parts, len(labels))

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        super()._adopt(graphs, fields)
        self.feature = fields["feature"]
        self.train_mask, self.val_mask, self.test_mask = (fields[name] for name in MASKS)

    @property
    def num_graphs(self) -> int:
        """The number of trees."""
        return len(self)

    def __getitem__(self, i: int | Tensor) -> tuple[DGLGraph, Tensor] | Subset:  # type: ignore[override]
        return super().__getitem__(i)
