"""Reddit posts that share a commenter (Hamilton, Ying, Leskovec 2017)."""

from pathlib import Path

from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs, read_arrays, read_sparse
from edgewise.data._graphs import from_matrix, reordered
from edgewise.data._removed import removed
from edgewise.data._single_graph import NamedDataset, node_array, node_tensor
from edgewise.data._splits import MASKS
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.graph import DGLGraph

__all__ = ["RedditDataset"]


class RedditDataset(NamedDataset):
    """One graph with "feat", three masks, and as "label" one of 41 communities.

    Args:
        self_loop: Whether to add an edge from each post to itself. Default: False.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.RedditDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _SLOW, _num_classes = True, 41
    features, labels = node_tensor("feat"), node_tensor("label")
    train_mask, val_mask = node_array("train_mask"), node_array("val_mask")
    test_mask = node_array("test_mask")

    def __init__(
        self,
        self_loop: bool = False,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        self._NAME = "reddit_self_loop" if self_loop else "reddit"
        super().__init__(raw_dir, force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return [f"{self.name}_graph.npz", "reddit_data.npz"]

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, "dgl_graph.bin")

    def _read(self, folder: Path) -> Stored:
        edge_file, node_file = (folder / name for name in self._files())
        features, labels, parts = read_arrays(node_file, "feature", "label", "node_types")
        ndata = {name: longs(parts) == i for i, name in enumerate(MASKS, start=1)}
        ndata |= {"feat": floats(features), "label": longs(labels)}
        return [reordered(from_matrix(read_sparse(edge_file), ndata))], {}

    @removed("dataset[0]")
    def graph(self) -> DGLGraph:
        return self._g

    @removed("num_classes")
    def num_labels(self) -> int:
        return self.num_classes
