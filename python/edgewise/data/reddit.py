"""Reddit posts that share a commenter (Hamilton, Ying, Leskovec 2017)."""

from pathlib import Path

from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs, read_arrays, read_sparse
from edgewise.data._graphs import from_matrix, reordered
from edgewise.data._single_graph import NamedDataset
from edgewise.data._splits import MASKS
from edgewise.data.dgl_dataset import Folder, Transform

__all__ = ["RedditDataset"]


class RedditDataset(NamedDataset):
    """One graph with "feat", three masks, and as "label" one of 41 communities."""

    _SLOW, _num_classes = True, 41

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
