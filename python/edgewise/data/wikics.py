"""Wikipedia's articles on computer science (Mernyei, Cangea 2020)."""

from pathlib import Path

import numpy as np

from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs, read_json
from edgewise.data._graphs import both_ways, make, reordered
from edgewise.data._single_graph import NamedDataset

__all__ = ["WikiCSDataset"]

_PUBLISHER = "https://github.com/pmernyei/wiki-cs-dataset/raw/master/dataset/"


class WikiCSDataset(NamedDataset):
    """An undirected graph with "feat", "label" and "test_mask".

    "train_mask", "val_mask" and "stopping_mask" have a column for each of the 20 splits.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.WikiCSDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _num_classes = "wiki_cs", 10

    def _files(self) -> list[str]:
        return ["data.json"]

    def _published(self) -> dict[str, str]:
        return {"data.json": f"{_PUBLISHER}data.json"}

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, "dgl_graph.bin")

    def _read(self, folder: Path) -> Stored:
        data = read_json(folder / "data.json")
        ndata = {"feat": floats(data["features"]), "label": longs(data["labels"])}
        for part in ("train", "val", "stopping"):
            ndata[f"{part}_mask"] = longs(np.transpose(data[f"{part}_masks"])).bool()
        ndata["test_mask"] = longs(data["test_mask"]).bool()
        links = data["links"]
        src = np.repeat(range(len(links)), [len(row) for row in links])
        g = make(src, [v for row in links for v in row], len(links), ndata)
        return [reordered(both_ways(g))], {}
