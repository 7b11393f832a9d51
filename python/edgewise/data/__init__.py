"""Data sets."""

from edgewise.data import utils
from edgewise.data.citation_graph import (
    CitationGraphDataset,
    CiteseerGraphDataset,
    CoraGraphDataset,
    PubmedGraphDataset,
)
from edgewise.data.dgl_dataset import DGLDataset
from edgewise.data.karate import KarateClubDataset

__all__ = [
    "CitationGraphDataset",
    "CiteseerGraphDataset",
    "CoraGraphDataset",
    "DGLDataset",
    "KarateClubDataset",
    "PubmedGraphDataset",
    "utils",
]
