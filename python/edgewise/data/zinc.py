"""12,000 molecules from ZINC, as in Dwivedi et al. (2020)."""

from typing import SupportsIndex

from torch import Tensor

from edgewise.data._builtin import Fields, ModeDataset
from edgewise.graph import DGLGraph

__all__ = ["ZINCDataset"]


class ZINCDataset(ModeDataset):
    """Pairs of a molecule and its constrained solubility. "feat" holds atom and bond types.

    Args:
        mode: "train", "valid" or "test". Default: "train".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.ZINCDataset()[0]  # doctest: +SKIP
    """

    _NAME, _ARCHIVE = "zinc", "ZINC12k.zip"
    num_atom_types, num_bond_types = 28, 4

    def _files(self) -> list[str]:
        return [f"ZincDGL_{self.mode}.bin"]

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        self._graphs, self._labels = graphs, fields

    def __getitem__(self, idx: SupportsIndex) -> tuple[DGLGraph, Tensor]:
        return self._graph_at(idx), self._labels["g_label"][idx]
