"""Actors who share a Wikipedia page (Tang et al. 2009)."""

from pathlib import Path

import torch

from edgewise.data._files import longs
from edgewise.data._single_graph import VerboseNamedDataset
from edgewise.data.geom_gcn import GeomGCNDataset

__all__ = ["ActorDataset"]

_MOST_WORDS = 2**16  # a damaged number must not fill the memory


class ActorDataset(VerboseNamedDataset, GeomGCNDataset):
    """7,600 actors with 932 keywords, in 5 classes. Its authors call it "film".


    It has one graph. `ndata` holds "feat", "label", "train_mask", "val_mask" and "test_mask". Each
    mask has a column for each of ten splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.ActorDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "actor"

    def _published_name(self) -> str:
        return "film"

    def _files_in(self, folder: Path) -> list[str]:
        as_published = self._split_files("film")
        ours = self._files()
        return ours[:2] + as_published if (folder / as_published[0]).is_file() else ours

    def _features(self, cells: list[str]) -> torch.Tensor:
        """This file lists the columns that hold a 1."""
        pairs = [(node, int(word)) for node, cell in enumerate(cells) for word in cell.split(",")]
        nodes, words = longs(pairs).T
        if not 0 <= words.min() <= words.max() < _MOST_WORDS:
            raise ValueError(f"its keywords must be numbered from 0 to below {_MOST_WORDS}")
        features = torch.zeros(len(cells), int(words.max()) + 1, dtype=torch.float32)
        features[nodes, words] = 1
        return features
