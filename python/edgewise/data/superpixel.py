"""MNIST and CIFAR-10 as graphs of superpixels (Dwivedi et al. 2020)."""

from pathlib import Path

import numpy as np
import torch

from edgewise.data._builtin import LabelledGraphs, dropbox_url, one_of
from edgewise.data._cache import Stored
from edgewise.data._files import floats
from edgewise.data._graphs import make
from edgewise.data._pickles import read_pickle
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.graph import DGLGraph

__all__ = ["CIFAR10SuperPixelDataset", "MNISTSuperPixelDataset", "SuperPixelDataset"]

_IMAGES = {"MNIST": ("mnist_75sp", 28), "CIFAR10": ("cifar10_150sp", 32)}
_NEIGHBOURS = 8


class SuperPixelDataset(LabelledGraphs):
    """Pairs of an image's graph and its digit or class, from the split "train" or "test".

    A node's "feat" is its colour and position. It has edges to 8 of its 9 most similar nodes, with
    the similarity as "feat". That depends on position, and with `use_feature` on colour too.

    Args:
        name: "MNIST" or "CIFAR10".
        split: "train" or "test".
        use_feature: Whether colour counts in the similarity.
    """

    _SLOW = True

    def __init__(
        self,
        raw_dir: Folder | None = None,
        name: str = "MNIST",
        split: str = "train",
        use_feature: bool = False,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        self._images = one_of(name, _IMAGES, "name", self)
        self._stem, self.img_size = _IMAGES[name]
        self.split = one_of(split, ("train", "test"), "split", self)
        self.use_feature = use_feature
        url = dropbox_url("y2qwa77a0fxem47/superpixels.zip")
        super().__init__("Superpixel", url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return [f"{self._stem}_{self.split}.pkl"]

    def _dgl_folder(self) -> Path:
        return Path(self.raw_path, "superpixels")

    def _settings(self) -> tuple[str, str, bool]:
        return self._images, self.split, bool(self.use_feature)

    def _dgl_cache(self) -> Path:
        name = f"{'use_feat_' * bool(self.use_feature)}{self._images}_{self.split}.pkl"
        return Path(self.save_path, "processed", name)

    def _read(self, folder: Path) -> Stored:
        labels, images = read_pickle(folder / self._files()[0])
        return [self._graph_of(*image[:2]) for image in images], {"labels": torch.tensor(labels)}

    def _graph_of(self, colours: np.ndarray, positions: np.ndarray) -> DGLGraph:
        positions = positions.reshape(-1, 2) / self.img_size
        colours, count = colours.reshape(len(positions), -1), len(positions)
        exponent = _scaled_squares(positions) + (
            _scaled_squares(colours) if self.use_feature else 0
        )
        similarity = np.exp(-exponent)
        similarity = (similarity + similarity.T) / 2
        np.fill_diagonal(similarity, 0)
        if count > _NEIGHBOURS + 1:
            # The benchmark drops whichever of the best nine this partition happens to put last.
            dst = np.argpartition(similarity, -_NEIGHBOURS - 2)[:, -_NEIGHBOURS - 1 : -1].ravel()
            src = np.arange(count).repeat(_NEIGHBOURS)
        else:
            src, dst = np.nonzero(~np.eye(count, dtype=bool) | (count == 1))
        ndata = {"feat": floats(np.hstack([colours, positions]))}
        return make(src, dst, count, ndata, {"feat": floats(similarity[src, dst, None])})


def _scaled_squares(points: np.ndarray) -> np.ndarray:
    """Squared distances, each row's in units of the mean distance to its nearest neighbours."""
    from scipy.spatial.distance import cdist

    distances, scale = cdist(points, points), 1
    if len(points) > _NEIGHBOURS:
        nearest = np.partition(distances, _NEIGHBOURS)[:, : _NEIGHBOURS + 1]  # itself too
        scale = nearest.sum(1, keepdims=True) / _NEIGHBOURS
    return (distances / (scale + 1e-8)) ** 2


class _Named(SuperPixelDataset):
    _NAME: str

    def __init__(
        self,
        raw_dir: Folder | None = None,
        split: str = "train",
        use_feature: bool = False,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        super().__init__(raw_dir, self._NAME, split, use_feature, force_reload, verbose, transform)


class MNISTSuperPixelDataset(_Named):
    """Handwritten digits. See `SuperPixelDataset`.

    An item is an image's graph and its class. A node's "feat" is its colour and position. It has
    edges to 8 of its 9 most similar nodes, with the similarity as "feat".

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        split: "train" or "test". Default: "train".
        use_feature: Whether colour counts in the similarity. Default: False.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.MNISTSuperPixelDataset()[0]  # doctest: +SKIP
    """

    _NAME = "MNIST"


class CIFAR10SuperPixelDataset(_Named):
    """Small photographs in 10 classes. See `SuperPixelDataset`.

    An item is an image's graph and its class. A node's "feat" is its colour and position. It has
    edges to 8 of its 9 most similar nodes, with the similarity as "feat".

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        split: "train" or "test". Default: "train".
        use_feature: Whether colour counts in the similarity. Default: False.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.CIFAR10SuperPixelDataset()[0]  # doctest: +SKIP
    """

    _NAME = "CIFAR10"
