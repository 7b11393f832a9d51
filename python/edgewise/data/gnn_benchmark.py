"""The node classification sets of Shchur et al. (2018)."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from edgewise.data._cache import Stored
from edgewise.data._files import SparseMatrix, checked, floats, longs, reading
from edgewise.data._graphs import both_ways, from_matrix, reordered
from edgewise.data._removed import removed
from edgewise.data._single_graph import FamilyDataset, NamedDataset
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph

__all__ = [
    "AmazonCoBuy",
    "AmazonCoBuyComputerDataset",
    "AmazonCoBuyPhotoDataset",
    "Coauthor",
    "CoauthorCSDataset",
    "CoauthorPhysicsDataset",
    "CoraFull",
    "CoraFullDataset",
    "GNNBenchmarkDataset",
]

_PUBLISHER = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz/"
_PUBLISHED_NAMES = {
    "amazon_co_buy_computer": "amazon_electronics_computers",
    "amazon_co_buy_photo": "amazon_electronics_photo",
    "coauthor_cs": "ms_academic_cs",
    "coauthor_physics": "ms_academic_phy",
}


class GNNBenchmarkDataset(FamilyDataset):
    """An undirected graph with "feat" and "label", and no split.

    Args:
        name: Such as "coauthor_cs".
    """

    def _files(self) -> list[str]:
        return [f"{self.name}.npz"]

    def _published(self) -> dict[str, str]:
        name = _PUBLISHED_NAMES.get(self.name)
        return {} if name is None else {self._files()[0]: f"{_PUBLISHER}{name}.npz"}

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, "dgl_graph_v1.bin")

    def _read(self, folder: Path) -> Stored:
        path = folder / self._files()[0]
        with reading(path), np.load(path) as archive:
            sparse = "attr_data" in archive
            features = _matrix(archive, "attr").toarray() if sparse else archive["attr_matrix"]
            ndata = {"feat": floats(features), "label": longs(archive["labels"])}
            g = from_matrix(_matrix(archive, "adj"), ndata)
        return [reordered(both_ways(g))], {}

    @removed("dataset[0]")
    def data(self) -> list[DGLGraph]:
        return [self._g]


def _matrix(archive: Mapping[str, np.ndarray], name: str) -> SparseMatrix:
    from scipy.sparse import csr_matrix

    parts = tuple(archive[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    return checked(csr_matrix(parts, shape=archive[f"{name}_shape"]))


class CoraFullDataset(NamedDataset, GNNBenchmarkDataset):
    """The whole Cora citation graph, in 70 classes (Bojchevski, Günnemann 2018).

    It has one undirected graph, whose `ndata` holds "feat" and "label". There is no split.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.CoraFullDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _num_classes = "cora_full", 70


class CoauthorCSDataset(NamedDataset, GNNBenchmarkDataset):
    """Co-authors in computer science, in 15 fields.

    It has one undirected graph, whose `ndata` holds "feat" and "label". There is no split.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.CoauthorCSDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _num_classes = "coauthor_cs", 15


class CoauthorPhysicsDataset(NamedDataset, GNNBenchmarkDataset):
    """Co-authors in physics, in 5 fields.

    It has one undirected graph, whose `ndata` holds "feat" and "label". There is no split.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.CoauthorPhysicsDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _num_classes = "coauthor_physics", 5


class AmazonCoBuyComputerDataset(NamedDataset, GNNBenchmarkDataset):
    """Computer products that are bought together, in 10 categories.

    It has one undirected graph, whose `ndata` holds "feat" and "label". There is no split.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.AmazonCoBuyComputerDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _num_classes = "amazon_co_buy_computer", 10


class AmazonCoBuyPhotoDataset(NamedDataset, GNNBenchmarkDataset):
    """Photography products that are bought together, in 8 categories.

    It has one undirected graph, whose `ndata` holds "feat" and "label". There is no split.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.AmazonCoBuyPhotoDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _num_classes = "amazon_co_buy_photo", 8


CoraFull = CoraFullDataset


def AmazonCoBuy(name: str) -> GNNBenchmarkDataset:
    """The older way to ask for the set "computers" or "photo".

    Args:
        name: "computers" or "photo".

    Returns:
        An `AmazonCoBuyComputerDataset` or an `AmazonCoBuyPhotoDataset`.

    >>> g = dgl.data.AmazonCoBuy("photo")[0]  # doctest: +SKIP
    """
    return _by_name(name, computers=AmazonCoBuyComputerDataset, photo=AmazonCoBuyPhotoDataset)


def Coauthor(name: str) -> GNNBenchmarkDataset:
    """The older way to ask for the set "cs" or "physics".

    Args:
        name: "cs" or "physics".

    Returns:
        A `CoauthorCSDataset` or a `CoauthorPhysicsDataset`.

    >>> g = dgl.data.Coauthor("cs")[0]  # doctest: +SKIP
    """
    return _by_name(name, cs=CoauthorCSDataset, physics=CoauthorPhysicsDataset)


def _by_name(name: str, **kinds: Callable[[], GNNBenchmarkDataset]) -> GNNBenchmarkDataset:
    if name not in kinds:
        raise DGLError(f"The data set {name!r} is not one of {', '.join(kinds)}.")
    return kinds[name]()
