"""Peptides, from the Long Range Graph Benchmark (Dwivedi et al. 2022)."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from torch import Tensor

from edgewise.data._builtin import LabelledGraphs, dropbox_url
from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs, reading
from edgewise.data._graphs import make
from edgewise.data._pickles import read_pickle
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.graph import DGLGraph

if TYPE_CHECKING:
    import pandas


def smiles2graph_OGB(smiles: str) -> dict[str, Any]:
    """OGB's features of a molecule. This needs the packages ogb and rdkit."""
    from ogb.utils import smiles2graph

    return smiles2graph(smiles)


class _Peptides(LabelledGraphs):
    _SLOW = True
    _NAME: str
    _TABLE: str
    _SPLIT: str
    num_atom_types, num_bond_types = 9, 3

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool | None = None,
        verbose: bool | None = None,
        transform: Transform | None = None,
        smiles2graph: Callable[[str], dict[str, Any]] = smiles2graph_OGB,
    ) -> None:
        self.smiles2graph = smiles2graph
        # Nothing tells whether a function of the user's still does what it did for a cache.
        self._SLOW = smiles2graph is smiles2graph_OGB
        options = bool(force_reload), bool(verbose), transform
        super().__init__(self._NAME, dropbox_url(self._TABLE), raw_dir, (), *options)

    def _files(self) -> list[str]:
        return [Path(self._TABLE).name, Path(self._SPLIT).name]

    def _dgl_cache(self) -> Path | None:
        return Path(self.save_path, f"{self.name}.bin") if self._SLOW else None

    def download(self) -> None:
        urls = map(dropbox_url, (self._TABLE, self._SPLIT))
        self._fetch(dict(zip(self._files(), urls, strict=True)), self._own_folder())

    def _targets(self, table: "pandas.DataFrame") -> ArrayLike:
        raise NotImplementedError

    def _read(self, folder: Path) -> Stored:
        import pandas

        with reading(path := folder / self._files()[0]):
            table = pandas.read_csv(path)
            molecules, targets = table["smiles"], floats(self._targets(table))
        return [self._graph_of(smiles) for smiles in molecules], {"labels": targets}

    def _graph_of(self, smiles: str) -> DGLGraph:
        parts = self.smiles2graph(smiles)
        ndata, edata = ({"feat": longs(parts[name])} for name in ("node_feat", "edge_feat"))
        src, dst = parts["edge_index"]
        return make(src, dst, parts["num_nodes"], ndata, edata)

    def get_idx_split(self) -> dict[str, Tensor]:
        """The indices of the graphs of "train", "val" and "test"."""
        self._download()
        stored = read_pickle((self._find() or self._own_folder()) / self._files()[1])
        return {name: longs(ids) for name, ids in stored.items()}


class PeptidesStructuralDataset(_Peptides):
    """Pairs of a peptide and 11 standardised measures of its shape. "feat" is `smiles2graph`'s.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. By default it is used.
        verbose: A hint to print more. By default there is no hint.
        transform: Is applied to a copy of a graph on each access. By default there is none.
        smiles2graph: Turns a SMILES text into a dict of "edge_index", "edge_feat", "node_feat" and
            "num_nodes". Default: `smiles2graph_OGB`.

    >>> graph, label = dgl.data.PeptidesStructuralDataset()[0]  # doctest: +SKIP
    """

    _NAME = "Peptides-struc"
    _TABLE = "464u3303eu2u4zp/peptide_structure_dataset.csv.gz"
    _SPLIT = "9dfifzft1hqgow6/splits_random_stratified_peptide_structure.pickle"

    def _targets(self, table: "pandas.DataFrame") -> ArrayLike:
        kinds = "Inertia_mass", "Inertia_valence", "length"
        names = [f"{kind}_{axis}" for kind in kinds for axis in "abc"]
        values = table[[*names, "Spherocity", "Plane_best_fit"]]
        return ((values - values.mean()) / values.std()).to_numpy(copy=True)


class PeptidesFunctionalDataset(_Peptides):
    """Pairs of a peptide and which of 10 functions it has. "feat" is `smiles2graph`'s.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. By default it is used.
        verbose: A hint to print more. By default there is no hint.
        transform: Is applied to a copy of a graph on each access. By default there is none.
        smiles2graph: Turns a SMILES text into a dict of "edge_index", "edge_feat", "node_feat" and
            "num_nodes". Default: `smiles2graph_OGB`.

    >>> graph, label = dgl.data.PeptidesFunctionalDataset()[0]  # doctest: +SKIP
    """

    _NAME = "Peptides-func"
    _TABLE = "ol2v01usvaxbsr8/peptide_multi_class_dataset.csv.gz"
    _SPLIT = "j4zcnx2eipuo0xz/splits_random_stratified_peptide.pickle"
    num_classes = 10

    def _targets(self, table: "pandas.DataFrame") -> ArrayLike:
        return [json.loads(cell) for cell in table["labels"]]
