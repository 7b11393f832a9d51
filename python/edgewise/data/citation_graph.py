"""Cora, Citeseer and Pubmed, with the splits of Yang, Cohen and Salakhutdinov (2016)."""

from pathlib import Path
from typing import TYPE_CHECKING

import torch

from edgewise.data import _planetoid
from edgewise.data._cache import Stored
from edgewise.data._cora_binary import CoraBinary
from edgewise.data._graphs import make
from edgewise.data._removed import removed
from edgewise.data._single_graph import SingleGraphDataset, node_array, node_tensor
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.errors import DGLError

if TYPE_CHECKING:
    import networkx

__all__ = [
    "CitationGraphDataset",
    "CiteseerGraphDataset",
    "CoraBinary",
    "CoraGraphDataset",
    "PubmedGraphDataset",
    "load_citeseer",
    "load_cora",
    "load_pubmed",
]

_PUBLISHER = "https://github.com/kimiyoung/planetoid/raw/master/data/"
_DGL_NAMES = {"cora": "cora_v2", "citeseer": "citeseer", "pubmed": "pubmed"}


class CitationGraphDataset(SingleGraphDataset):
    """One graph of papers and citations, for classifying the papers by subject.

    `ndata` holds "feat" (word weights, each row summing to 1), "label", "train_mask", "val_mask"
    and "test_mask".

    The files `ind.NAME.*` may lie in `raw_dir/NAME`, in `raw_dir` itself, or where DGL put them.
    If they are in none of these, they are downloaded to `raw_dir/NAME`.

    Args:
        name: "cora", "citeseer" or "pubmed".
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl.
        force_reload: Whether to pass over DGL's cache. Default: False.
        verbose: Whether to print the sizes. Default: True.
        reverse_edge: Whether each citation is an edge in both directions. Default: True.
        transform: Is applied to a copy of the graph on each access. By default there is none.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, and sort the edges by
            destination. Default: False.

    >>> g = dgl.data.CitationGraphDataset("cora")[0]  # doctest: +SKIP
    """

    features, labels = node_tensor("feat"), node_array("label")
    train_mask, val_mask = node_array("train_mask"), node_array("val_mask")
    test_mask = node_array("test_mask")

    def __init__(
        self,
        name: str,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform | None = None,
        reorder: bool = False,
    ) -> None:
        self._published_name = str(name).lower().removesuffix("_v2")
        if self._published_name not in _DGL_NAMES:
            raise DGLError(f"CitationGraphDataset: {name!r} is not one of {', '.join(_DGL_NAMES)}.")
        self._reverse_edge, self._reorder = reverse_edge, reorder
        name = _DGL_NAMES[self._published_name]
        url = _get_dgl_url(f"dataset/{name}.zip")
        super().__init__(name, url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return _planetoid.file_names(self._published_name)

    def _name_in(self, folder: Path) -> str:
        return self.name if (folder / f"ind.{self.name}.x").is_file() else self._published_name

    def _files_in(self, folder: Path) -> list[str]:
        return _planetoid.file_names(self._name_in(folder))

    def _own_folder(self) -> Path:
        return Path(self.raw_dir, self._published_name)

    def _places(self) -> list[Path]:
        root = Path(self.raw_dir)
        return [self._dgl_folder(), root / self.name, self._own_folder(), root]

    def _published(self) -> dict[str, str]:
        return {name: _PUBLISHER + name for name in self._files()}

    def _dgl_cache(self) -> Path | None:
        as_usual = self._reverse_edge and not self._reorder
        return Path(self.save_path, f"{self.save_name}.bin") if as_usual else None

    def _read(self, folder: Path) -> Stored:
        src, dst, ndata, self._num_classes = _planetoid.read(folder, self._name_in(folder))
        if not self._reverse_edge:
            src, dst = src[src <= dst], dst[src <= dst]
        count, edata = len(ndata["label"]), {}
        if self._reorder:
            nodes = _cuthill_mckee(src, dst, count)
            new_ids = nodes.argsort()
            dst, edata["__orig__"] = new_ids[dst].sort(stable=True)
            src = new_ids[src][edata["__orig__"]]
            ndata = {key: value[nodes] for key, value in ndata.items()}
        if self.verbose:
            split = "/".join(str(int(ndata[f"{s}_mask"].sum())) for s in ("train", "val", "test"))
            print(
                f"{self._published_name}: {count} nodes, {len(src)} edges, "
                f"{ndata['feat'].shape[1]} features, {self.num_classes} classes, split {split}"
            )
        return [make(src, dst, count, ndata, edata)], {}

    @property
    def num_labels(self) -> int:
        """The older name of `num_classes`."""
        return self.num_classes

    @property
    def reverse_edge(self) -> bool:
        """Whether each citation is an edge in both directions."""
        return self._reverse_edge

    @removed("dataset[0]")
    def graph(self) -> "networkx.DiGraph":
        """It is kept, since programs add their self-loops to it in place."""
        import networkx

        graph = networkx.empty_graph(self._g.num_nodes(), networkx.DiGraph)
        graph.add_edges_from(torch.stack(self._g.edges(), 1).tolist())
        vars(self)["graph"] = graph
        return graph


def _cuthill_mckee(src: torch.Tensor, dst: torch.Tensor, count: int) -> torch.Tensor:
    from scipy.sparse import csgraph, csr_matrix

    # The edges are grouped by source already. Sorting them further would break ties differently.
    starts = torch.searchsorted(src, torch.arange(count + 1))
    entries = torch.ones(len(src)).numpy(), dst.numpy(), starts.numpy()
    order = csgraph.reverse_cuthill_mckee(csr_matrix(entries, shape=(count, count)))
    return torch.from_numpy(order.astype("int64"))


class _NamedCitationGraph(CitationGraphDataset):
    _NAME: str

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform | None = None,
        reorder: bool = False,
    ) -> None:
        super().__init__(
            self._NAME, raw_dir, force_reload, verbose, reverse_edge, transform, reorder
        )


class CoraGraphDataset(_NamedCitationGraph):
    """2,708 papers, 10,556 edges, 1,433 features, 7 classes. See `CitationGraphDataset`.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: Whether to print the sizes. Default: True.
        reverse_edge: Whether each citation is an edge in both directions. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, and sort the edges by
            destination. Default: False.

    >>> dataset = dgl.data.CoraGraphDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "cora"


class CiteseerGraphDataset(_NamedCitationGraph):
    """3,327 papers, 9,228 edges, 3,703 features, 6 classes. See `CitationGraphDataset`.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: Whether to print the sizes. Default: True.
        reverse_edge: Whether each citation is an edge in both directions. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, and sort the edges by
            destination. Default: False.

    >>> dataset = dgl.data.CiteseerGraphDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "citeseer"


class PubmedGraphDataset(_NamedCitationGraph):
    """19,717 papers, 88,651 edges, 500 features, 3 classes. See `CitationGraphDataset`.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: Whether to print the sizes. Default: True.
        reverse_edge: Whether each citation is an edge in both directions. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, and sort the edges by
            destination. Default: False.

    >>> dataset = dgl.data.PubmedGraphDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME = "pubmed"


load_cora, load_citeseer, load_pubmed = CoraGraphDataset, CiteseerGraphDataset, PubmedGraphDataset
