"""Knowledge graphs for link prediction."""

from pathlib import Path

import numpy as np
import torch

from edgewise.data._builtin import Fields
from edgewise.data._cache import Stored, read_graphs
from edgewise.data._files import longs, read_rows, reading
from edgewise.data._graphs import make
from edgewise.data._pickles import read_pickle
from edgewise.data._removed import removed
from edgewise.data._single_graph import SingleGraphDataset
from edgewise.data._splits import MASKS
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph

__all__ = ["FB15k237Dataset", "FB15kDataset", "KnowledgeGraphDataset", "WN18Dataset", "load_data"]

_PUBLISHER = "https://raw.githubusercontent.com/MichSchli/RelationPrediction/master/data/"
_PARTS = ("train", "valid", "test")


class KnowledgeGraphDataset(SingleGraphDataset):
    """One graph with an edge for each triple, grouped by relation.

    `edata` holds "etype", "train_mask", "val_mask" and "test_mask". With `reverse`, each triple has
    a second edge, backwards, whose type is `num_rels` higher. "train_edge_mask", "valid_edge_mask"
    and "test_edge_mask" leave those out.

    Args:
        name: "FB15k-237", "FB15k" or "wn18".
        reverse: Whether each triple has a second edge, which is in the same part of the split.
    """

    _SLOW = True

    def __init__(
        self,
        name: str,
        reverse: bool = True,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        self.reverse = reverse
        url = _get_dgl_url(f"dataset/{name}.tgz")
        super().__init__(name, url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return ["entities.dict", "relations.dict", *(f"{part}.txt" for part in _PARTS)]

    def _published(self) -> dict[str, str]:
        names = self._files() if self.name == "FB15k-237" else []
        return {name: f"{_PUBLISHER}FB-Toutanova/{name}" for name in names}

    def _settings(self) -> tuple[bool]:
        return (bool(self.reverse),)

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, f"{self.save_name}.bin")

    def _read_dgl_cache(self, path: Path) -> Stored:
        graphs, count = read_graphs(path)[0], read_pickle(path.with_suffix(".pkl"))["num_rels"]
        if bool(graphs[0].edata["etype"].max() >= count) != bool(self.reverse):
            raise DGLError(f"{path} was made with reverse={not self.reverse}")
        return graphs, {"num_rels": torch.tensor(count)}

    def _read(self, folder: Path) -> Stored:
        entity_file, relation_file, *files = (folder / name for name in self._files())
        entities, relations = _read_names(entity_file), _read_names(relation_file)
        parts = [_read_triples(file, entities, relations) for file in files]
        part = np.repeat(range(3), [len(each) for each in parts])
        triples = np.concatenate(parts)
        _, first, kinds = np.unique(triples[:, 1], return_index=True, return_inverse=True)
        order = np.argsort(first[kinds], kind="stable")
        triples, part = triples[order], part[order]
        if self.reverse:
            backwards = triples[:, ::-1] + [0, len(relations), 0]
            triples, part = np.vstack([triples, backwards]), np.tile(part, 2)
        src, etype, dst = longs(triples.T)
        masks = [longs(part) == i for i in range(3)]
        forward = (mask & (etype < len(relations)) for mask in masks)
        edata = {f"{name}_edge_mask": mask for name, mask in zip(_PARTS, forward, strict=True)}
        edata |= dict(zip(MASKS, masks, strict=True), etype=etype.clone())
        ndata = {"ntype": torch.zeros(len(entities), dtype=torch.int64)}
        g = make(src, dst, len(entities), ndata, edata)
        return [g], {"num_rels": torch.tensor(len(relations))}

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        self._graphs, self._num_rels = graphs, int(fields["num_rels"])

    @property
    def num_nodes(self) -> int:
        """The number of entities."""
        return self._g.num_nodes()

    @property
    def num_rels(self) -> int:
        """The number of relations, without their reverses."""
        return self._num_rels

    @removed("dataset[0].edata['train_edge_mask']")
    def train(self) -> np.ndarray:
        return self._triples("train")

    @removed("dataset[0].edata['valid_edge_mask']")
    def valid(self) -> np.ndarray:
        return self._triples("valid")

    @removed("dataset[0].edata['test_edge_mask']")
    def test(self) -> np.ndarray:
        return self._triples("test")

    def _triples(self, part: str) -> np.ndarray:
        (src, dst), edata = self._g.edges(), self._g.edata
        return torch.stack([src, edata["etype"], dst], 1)[edata[f"{part}_edge_mask"]].numpy()


def _read_names(path: Path) -> dict[str, int]:
    """Lines "ID<tab>NAME"."""
    with reading(path):
        rows = read_rows(path, 2)
        ids = {name.strip(): int(number) for number, name in rows}
        if sorted(ids.values()) != list(range(len(rows))):
            raise ValueError("it must number distinct names from 0")
    return ids


def _read_triples(path: Path, entities: dict[str, int], relations: dict[str, int]) -> np.ndarray:
    with reading(path):
        rows = read_rows(path, 3)
        triples = [(entities[s], relations[r], entities[o]) for s, r, o in rows]
    return np.array(triples, dtype=np.int64)


class _Named(KnowledgeGraphDataset):
    _NAME: str

    def __init__(
        self,
        reverse: bool = True,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        super().__init__(self._NAME, reverse, raw_dir, force_reload, verbose, transform)


class FB15k237Dataset(_Named):
    """Freebase without inverse relations: 14,541 entities, 237 relations (Toutanova, Chen 2015).

    It has one graph, with an edge for each triple. `edata` holds "etype", "train_mask", "val_mask"
    and "test_mask".

    Args:
        reverse: Whether each triple has a second edge, backwards, in the same part of the split.
            Default: True.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.FB15k237Dataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "FB15k-237"


class FB15kDataset(_Named):
    """Part of Freebase (Bordes et al. 2013). See `KnowledgeGraphDataset`.

    It has one graph, with an edge for each triple. `edata` holds "etype", "train_mask", "val_mask"
    and "test_mask".

    Args:
        reverse: Whether each triple has a second edge, backwards, in the same part of the split.
            Default: True.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.FB15kDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "FB15k"


class WN18Dataset(_Named):
    """Part of WordNet (Bordes et al. 2013). See `KnowledgeGraphDataset`.

    It has one graph, with an edge for each triple. `edata` holds "etype", "train_mask", "val_mask"
    and "test_mask".

    Args:
        reverse: Whether each triple has a second edge, backwards, in the same part of the split.
            Default: True.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.WN18Dataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "wn18"


def load_data(dataset: str) -> KnowledgeGraphDataset:
    """A knowledge graph with its default settings.

    Args:
        dataset: "wn18", "FB15k" or "FB15k-237".
    """
    kinds = {"wn18": WN18Dataset, "FB15k": FB15kDataset, "FB15k-237": FB15k237Dataset}
    if dataset not in kinds:
        raise DGLError(f"load_data: {dataset!r} is not one of {', '.join(kinds)}.")
    return kinds[dataset]()
