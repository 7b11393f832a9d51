"""What the built-in data sets with one graph and node classes share."""

from edgewise.data.dgl_dataset import DGLDataset
from edgewise.graph import DGLGraph


class SingleGraphDataset(DGLDataset):
    """`process` sets `_g` and `_num_classes`."""

    _g: DGLGraph
    _num_classes: int

    def _download(self) -> None:
        # Built-in sets look for their own files, and make no folder that they do not need.
        self.download()

    @property
    def num_classes(self) -> int:
        return self._num_classes

    def __getitem__(self, idx: int) -> DGLGraph:
        if idx not in (0, -1):
            raise IndexError(f"{self.name} has one graph, at index 0; there is none at {idx!r}.")
        return self._g if self._transform is None else self._transform(self._g)

    def __len__(self) -> int:
        return 1
