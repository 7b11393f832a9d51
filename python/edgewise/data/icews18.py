"""Political events of 2018 from ICEWS, as in Jin et al. (2019)."""

from edgewise.data._builtin import Fields
from edgewise.data._events import EventDataset
from edgewise.graph import DGLGraph

__all__ = ["ICEWS18", "ICEWS18Dataset"]


class ICEWS18Dataset(EventDataset):
    """A graph for every day, of all events so far."""

    _NAME, _ARCHIVE, _STEP = "ICEWS18", "icews18.zip", 24

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        super()._adopt(graphs, fields)
        self._graphs = [self._snapshot(t) for t in range(len(self))]


ICEWS18 = ICEWS18Dataset
