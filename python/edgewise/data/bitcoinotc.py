"""Ratings of trust between Bitcoin traders (Kumar et al. 2016)."""

from pathlib import Path
from typing import SupportsIndex

import numpy as np

from edgewise.data._builtin import BuiltinDataset
from edgewise.data._cache import Stored
from edgewise.data._files import longs, read_numbers
from edgewise.data._graphs import make
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.graph import DGLGraph

__all__ = ["BitcoinOTC", "BitcoinOTCDataset"]

_FORTNIGHT = 14 * 24 * 3600
_MOST_STEPS = 2600  # a century: a damaged time must not fill the memory


class BitcoinOTCDataset(BuiltinDataset):
    """A graph for every 14 days, of all ratings so far. `edata["h"]` is from -10 to 10.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.BitcoinOTCDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _url = "https://snap.stanford.edu/data/soc-sign-bitcoinotc.csv.gz"
    is_temporal = True

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        super().__init__("bitcoinotc", self._url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return ["bitcoinotc.csv"]

    def _archive_name(self) -> str:
        return "bitcoinotc.csv.gz"

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, "dgl_graph.bin")

    def _read(self, folder: Path) -> Stored:
        table = read_numbers(folder / self._files()[0], np.float64, columns=4)
        table = np.asarray_chkfinite(table).astype(np.int64)
        ends, ratings, times = table[:, :2] - table[:, :2].min(), table[:, 2:3], table[:, 3]
        steps = np.round((times - times.min()) / _FORTNIGHT)
        if steps.max() > _MOST_STEPS:
            raise ValueError("its times span more than a century")
        graphs = []
        for step in range(int(steps.max())):
            src, dst = ends[steps <= step].T
            graphs.append(make(src, dst, None, edata={"h": longs(ratings[steps <= step])}))
        return graphs, {}

    @property
    def graphs(self) -> list[DGLGraph]:
        """The graphs in order of time, without the transform."""
        return self._graphs

    def __getitem__(self, item: SupportsIndex) -> DGLGraph:
        return self._graph_at(item)


BitcoinOTC = BitcoinOTCDataset
