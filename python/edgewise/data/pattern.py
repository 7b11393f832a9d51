"""The PATTERN benchmark of Dwivedi et al. (2020)."""

from typing import SupportsIndex

from edgewise.data._builtin import ModeDataset
from edgewise.graph import DGLGraph

__all__ = ["PATTERNDataset"]


class PATTERNDataset(ModeDataset):
    """Random graphs with "feat", whose nodes have the "label" 1 inside a planted pattern.

    Args:
        mode: "train", "valid" or "test". Default: "train".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.PATTERNDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _ARCHIVE = "pattern", "SBM_PATTERN.zip"
    num_classes = 2

    def _files(self) -> list[str]:
        return [f"SBM_PATTERN_{self.mode}.bin"]

    def __getitem__(self, idx: SupportsIndex) -> DGLGraph:
        return self._graph_at(idx)
