"""The CLUSTER benchmark of Dwivedi et al. (2020)."""

from typing import SupportsIndex

from edgewise.data._builtin import ModeDataset
from edgewise.graph import DGLGraph

__all__ = ["CLUSTERDataset"]


class CLUSTERDataset(ModeDataset):
    """Random graphs with "feat", whose nodes have their community as "label".

    Args:
        mode: "train", "valid" or "test". Default: "train".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.CLUSTERDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _ARCHIVE = "cluster", "SBM_CLUSTER.zip"
    num_classes = 6

    def _files(self) -> list[str]:
        return [f"CLUSTER_{self.mode}.bin"]

    def __getitem__(self, idx: SupportsIndex) -> DGLGraph:
        return self._graph_at(idx)
