"""Reads the data sets of the GraphSAINT paper (Zeng et al. 2020)."""

from pathlib import Path

from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs, read_array, read_json, read_sparse, reading
from edgewise.data._graphs import from_matrix, reordered
from edgewise.data._single_graph import NamedDataset
from edgewise.data._splits import masks_of
from edgewise.data.dgl_dataset import Folder, Transform


class GraphSaintDataset(NamedDataset):
    """One graph with "feat", "label" and three masks. `reorder` is as for the citation graphs."""

    _SLOW = True

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
        reorder: bool = False,
    ) -> None:
        self._reorder = reorder
        super().__init__(raw_dir, force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return ["adj_full.npz", "feats.npy", "class_map.json", "role.json"]

    def _settings(self) -> tuple[bool]:
        return (bool(self._reorder),)

    def _dgl_cache(self) -> Path | None:
        return None if self._reorder else Path(self.save_path, "dgl_graph.bin")

    def _read(self, folder: Path) -> Stored:
        edge_file, feature_file, class_file, role_file = (folder / name for name in self._files())
        features = floats(read_array(feature_file))
        with reading(class_file):
            classes = read_json(class_file)
            labels = longs([classes[str(node)] for node in range(len(features))])
        with reading(role_file):
            roles = read_json(role_file)
            masks = masks_of([roles[part] for part in ("tr", "va", "te")], len(features))
        g = from_matrix(read_sparse(edge_file), {"feat": features, "label": labels, **masks})
        return [reordered(g) if self._reorder else g], {}
