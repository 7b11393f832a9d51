"""World events from GDELT, as in Jin et al. (2019)."""

from typing import SupportsIndex

from edgewise.data._events import EventDataset
from edgewise.graph import DGLGraph

__all__ = ["GDELT", "GDELTDataset"]


class GDELTDataset(EventDataset):
    """A graph for every 15 minutes, of all events so far. Each is made when it is asked for.

    Args:
        mode: "train", "valid" or "test". Default: "train".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.GDELTDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _ARCHIVE, _STEP = "GDELT", "gdelt.zip", 15

    def __getitem__(self, t: SupportsIndex) -> DGLGraph:
        return self._transformed(self._snapshot(t))


GDELT = GDELTDataset
