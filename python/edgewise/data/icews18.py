"""Political events of 2018 from ICEWS, as in Jin et al. (2019)."""

from typing import SupportsIndex

from edgewise.data._builtin import Fields
from edgewise.data._events import EventDataset
from edgewise.graph import DGLGraph

__all__ = ["ICEWS18", "ICEWS18Dataset"]

_MOST_DAYS = 36525  # a damaged time must not fill the memory


class ICEWS18Dataset(EventDataset):
    """A graph for every day, of all events so far.

    Args:
        mode: "train", "valid" or "test". Default: "train".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.ICEWS18Dataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _ARCHIVE, _STEP = "ICEWS18", "icews18.zip", 24

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        super()._adopt(graphs, fields)
        self.start_time = int(self.time_index[self.time_index >= 0].min())  # -1 means always
        if super().__len__() > _MOST_DAYS:
            raise ValueError("its times span more than a century")
        self._graphs = [self._snapshot(t) for t in range(super().__len__())]

    def __getitem__(self, idx: SupportsIndex) -> DGLGraph:
        return self._graph_at(idx)

    def __len__(self) -> int:
        return len(self._graphs)


ICEWS18 = ICEWS18Dataset
