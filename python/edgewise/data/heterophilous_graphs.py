"""The heterophilous benchmark of Platonov et al. (2023)."""

from pathlib import Path

from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs, read_arrays
from edgewise.data._graphs import both_ways, make
from edgewise.data._single_graph import FamilyDataset, VerboseNamedDataset
from edgewise.data._splits import MASKS

__all__ = [
    "AmazonRatingsDataset",
    "HeterophilousGraphDataset",
    "MinesweeperDataset",
    "QuestionsDataset",
    "RomanEmpireDataset",
    "TolokersDataset",
]

_PUBLISHER = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data/"


class HeterophilousGraphDataset(FamilyDataset):
    """An undirected graph with "feat", "label" and three masks, each with a column per split.

    Args:
        name: Such as "roman-empire".
    """

    def _name_and_url(self, name: str) -> tuple[str, str]:
        name = name.lower().replace("-", "_")
        return name, f"{_PUBLISHER}{name}.npz"

    def _files(self) -> list[str]:
        return [f"{self.name}.npz"]

    def _read(self, folder: Path) -> Stored:
        names = "edges", "node_features", "node_labels", *(f"{name}s" for name in MASKS)
        edges, features, labels, *masks = read_arrays(folder / self._files()[0], *names)
        ndata = {"feat": floats(features), "label": longs(labels)}
        ndata |= {name: longs(mask.T).bool() for name, mask in zip(MASKS, masks, strict=True)}
        return [both_ways(make(edges[:, 0], edges[:, 1], len(features), ndata))], {}


class RomanEmpireDataset(VerboseNamedDataset, HeterophilousGraphDataset):
    """The words of a Wikipedia article, classed by their syntactic role.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.RomanEmpireDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "roman_empire"


class AmazonRatingsDataset(VerboseNamedDataset, HeterophilousGraphDataset):
    """Products that are bought together, classed by their rating.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.AmazonRatingsDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "amazon_ratings"


class MinesweeperDataset(VerboseNamedDataset, HeterophilousGraphDataset):
    """A grid of cells, some of which are mines.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.MinesweeperDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "minesweeper"


class TolokersDataset(VerboseNamedDataset, HeterophilousGraphDataset):
    """Crowd workers who shared a task, some of whom were banned.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.TolokersDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "tolokers"


class QuestionsDataset(VerboseNamedDataset, HeterophilousGraphDataset):
    """Users who answered each other's questions, some of whom stayed active.

    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.QuestionsDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "questions"
