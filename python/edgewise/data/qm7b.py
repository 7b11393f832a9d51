"""Small molecules with 14 computed properties (Montavon et al. 2013)."""

from pathlib import Path
from typing import Any

from edgewise.data._builtin import Fields, LabelledGraphs
from edgewise.data._cache import Stored
from edgewise.data._files import floats, read_matlab
from edgewise.data._graphs import make
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.graph import DGLGraph

__all__ = ["QM7b", "QM7bDataset"]


class QM7bDataset(LabelledGraphs):
    """Pairs of a molecule and its properties. `edata["h"]` holds the Coulomb matrix's entries.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.QM7bDataset()[0]  # doctest: +SKIP
    """

    _url = "http://deepchem.io.s3-website-us-west-1.amazonaws.com/datasets/qm7b.mat"
    num_tasks = num_labels = num_classes = 14

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        super().__init__("qm7b", self._url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return ["qm7b.mat"]

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, "dgl_graph.bin")

    def _read(self, folder: Path) -> Stored:
        matrices, targets = read_matlab(folder / "qm7b.mat", "X", "T")
        graphs = []
        for matrix in matrices:
            src, dst = matrix.nonzero()
            graphs.append(make(src, dst, None, edata={"h": floats(matrix[src, dst, None])}))
        return graphs, {"labels": floats(targets)}

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        super()._adopt(graphs, fields)
        self.label = self.labels

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"labels": state["label"], **state})


QM7b = QM7bDataset
