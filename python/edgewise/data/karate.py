"""Zachary's karate club."""

import torch

from edgewise.data._removed import removed
from edgewise.data._single_graph import SingleGraphDataset
from edgewise.data.dgl_dataset import Transform
from edgewise.graph import DGLGraph, from_networkx

__all__ = ["KarateClub", "KarateClubDataset"]


class KarateClubDataset(SingleGraphDataset):
    """The 34 members of a club that split in two, and their 78 ties, in both directions.

    `ndata["label"]` is 0 for those who followed the instructor and 1 for the others. The graph
    comes with networkx, so nothing is downloaded. (Zachary 1977)

    Args:
        transform: Is applied to a copy of the graph on each access. By default there is none.

    >>> g = dgl.data.KarateClubDataset()[0]
    >>> g.num_nodes(), g.num_edges()
    (34, 156)
    """

    _num_classes = 2

    def __init__(self, transform: Transform | None = None) -> None:
        super().__init__("karate_club", None, transform=transform)

    def process(self) -> None:
        import networkx

        club = networkx.karate_club_graph()
        self._g = from_networkx(club)
        labels = [side != "Mr. Hi" for _, side in club.nodes(data="club")]
        self._g.ndata["label"] = torch.tensor(labels, dtype=torch.int64)

    @removed("dataset[0]")
    def data(self) -> list[DGLGraph]:
        return [self._g]


KarateClub = KarateClubDataset
