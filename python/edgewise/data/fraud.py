"""Fraud detection on graphs with three relations (Dou et al. 2020)."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from edgewise.data._builtin import one_of
from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs, read_matlab
from edgewise.data._single_graph import SingleGraphDataset
from edgewise.data._splits import check_fractions, masks_of
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.graph import heterograph

__all__ = ["FraudAmazonDataset", "FraudDataset", "FraudYelpDataset"]

_UNLABELLED = {"yelp": 0, "amazon": 3305}  # the first nodes, which are in no split


class FraudDataset(SingleGraphDataset):
    """The "yelp" or "amazon" graph, with "feature", "label" (1 for fraud) and a seeded split.

    Args:
        name: "yelp" or "amazon".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        random_seed: The seed of the split. Default: 717.
        train_size: The share of the labelled nodes that train. Default: 0.7.
        val_size: The share that validate. The rest test. Default: 0.1.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> g = dgl.data.FraudDataset("yelp")[0]  # doctest: +SKIP
    """

    file_urls: ClassVar = {"yelp": "dataset/FraudYelp.zip", "amazon": "dataset/FraudAmazon.zip"}
    file_names: ClassVar = {"yelp": "YelpChi.mat", "amazon": "Amazon.mat"}
    node_name: ClassVar = {"yelp": "review", "amazon": "user"}
    relations: ClassVar = {
        "yelp": ["net_rsr", "net_rtr", "net_rur"],
        "amazon": ["net_upu", "net_usu", "net_uvu"],
    }
    graph = SingleGraphDataset._g
    _num_classes = 2

    def __init__(
        self,
        name: str,
        raw_dir: Folder | None = None,
        random_seed: int = 717,
        train_size: float = 0.7,
        val_size: float = 0.1,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        url = _get_dgl_url(self.file_urls[one_of(name, self.file_urls, "name", self)])
        check_fractions([train_size, val_size], 2, type(self).__name__, whole=False)
        self.seed, self.train_size, self.val_size = key = random_seed, train_size, val_size
        super().__init__(name, url, raw_dir, key, force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return [self.file_names[self.name]]

    def _archive_name(self) -> str:
        return Path(self.file_urls[self.name]).name  # "yelp.zip" is YelpDataset's

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, f"{self.save_name}_{self.hash}.bin")

    def _read(self, folder: Path) -> Stored:
        relations, ntype = self.relations[self.name], self.node_name[self.name]
        path = folder / self._files()[0]
        features, labels, *matrices = read_matlab(path, "features", "label", *relations)
        count = features.shape[0]
        edges: dict[Any, Any] = {}
        for name, matrix in zip(relations, matrices, strict=True):
            entries = matrix.tocoo()
            edges[ntype, name, ntype] = longs(entries.row), longs(entries.col)
        g = heterograph(edges, {ntype: count})
        g.ndata.update({"feature": floats(features.toarray()), "label": longs(labels.ravel())})
        nodes = np.arange(_UNLABELLED[self.name], count)
        nodes = np.random.RandomState(self.seed).permutation(nodes)
        ends = int(self.train_size * len(nodes)), len(nodes) - int(self.val_size * len(nodes))
        train, test, val = np.split(nodes, ends)
        g.ndata.update(masks_of([train, val, test], count))
        return [g], {}


class _Named(FraudDataset):
    _NAME: str

    def __init__(
        self,
        raw_dir: Folder | None = None,
        random_seed: int = 717,
        train_size: float = 0.7,
        val_size: float = 0.1,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        split = random_seed, train_size, val_size
        super().__init__(self._NAME, raw_dir, *split, force_reload, verbose, transform)


class FraudYelpDataset(_Named):
    """Reviews of hotels and restaurants, some of them spam. See `FraudDataset`.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        random_seed: The seed of the split. Default: 717.
        train_size: The share of the labelled nodes that train. Default: 0.7.
        val_size: The share that validate. The rest test. Default: 0.1.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.FraudYelpDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "yelp"


class FraudAmazonDataset(_Named):
    """Reviewers of musical instruments, some of them fraudulent. See `FraudDataset`.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        random_seed: The seed of the split. Default: 717.
        train_size: The share of the labelled nodes that train. Default: 0.7.
        val_size: The share that validate. The rest test. Default: 0.1.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.FraudAmazonDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "amazon"
