"""What the built-in data sets with one graph share."""

from typing import SupportsIndex

import numpy as np
from torch import Tensor

from edgewise.data._builtin import BuiltinDataset, Fields
from edgewise.data._removed import Removed
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.graph import DGLGraph


class SingleGraphDataset(BuiltinDataset):
    """One graph, at index 0."""

    _num_classes: int  # counted from the labels, unless the class states it

    @property
    def _g(self) -> DGLGraph:
        """The stored graph, without the transform."""
        return self._graphs[0]

    @_g.setter
    def _g(self, g: DGLGraph) -> None:
        self._graphs = [g]

    _graph = _g  # programs reach for the graph under both of DGL's names

    @property
    def num_classes(self) -> int:
        """The number of node classes."""
        return self._num_classes

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        self._graphs, labels = graphs, graphs[0].ndata["label"]
        counted = labels.shape[1] if labels.dim() == 2 else int(labels.max()) + 1
        self._num_classes = getattr(self, "_num_classes", counted)

    def __getitem__(self, idx: SupportsIndex) -> DGLGraph:
        if idx not in (0, -1):
            raise IndexError(f"{self.name} has one graph, at index 0; there is none at {idx!r}.")
        return self._transformed(self._g)


def node_tensor(key: str) -> Removed[Tensor]:
    """A node feature as the attribute that it was before DGL 1.0."""
    return Removed(f"dataset[0].ndata[{key!r}]", lambda dataset: dataset._g.ndata[key])


def node_array(key: str) -> Removed[np.ndarray]:
    """The same, for one that was a NumPy array."""
    successor = f"dataset[0].ndata[{key!r}]"
    return Removed(successor, lambda dataset: dataset._g.ndata[key].numpy(force=True))


class FamilyDataset(SingleGraphDataset):
    """One of several in the same format, which differ only in their name."""

    def __init__(
        self,
        name: str,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        name, url = self._name_and_url(name)
        super().__init__(name, url, raw_dir, (), force_reload, verbose, transform)

    def _name_and_url(self, name: str) -> tuple[str, str]:
        return name, _get_dgl_url(f"dataset/{name}.zip")


class NamedDataset(FamilyDataset):
    """One whose class gives the name."""

    _NAME: str

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        super().__init__(self._NAME, raw_dir, force_reload, verbose, transform)


class VerboseNamedDataset(NamedDataset):
    """The same with DGL's other default for `verbose`."""

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        super().__init__(raw_dir, force_reload, verbose, transform)
