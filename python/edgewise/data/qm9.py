"""Small molecules with their geometry and computed properties (Ramakrishnan et al. 2014)."""

from collections.abc import Sequence
from pathlib import Path
from typing import SupportsIndex

import numpy as np
import torch

from edgewise.data._builtin import BuiltinDataset, one_of
from edgewise.data._cache import Stored
from edgewise.data._files import read_arrays
from edgewise.data._graphs import make, starts_of
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.graph import DGLGraph

__all__ = ["QM9", "QM9Dataset"]

_KEYS = (
    "mu",
    "alpha",
    "homo",
    "lumo",
    "gap",
    "r2",
    "zpve",
    "U0",
    "U",
    "H",
    "G",
    "Cv",
    "A",
    "B",
    "C",
)


class QM9Dataset(BuiltinDataset):
    """Pairs of a molecule and the properties `label_keys`, made when they are asked for.

    Edges join atoms within `cutoff` ångström. `ndata` holds the positions "R" and the atomic
    numbers "Z". The keys are mu, alpha, homo, lumo, gap, r2, zpve, U0, U, H, G, Cv, A, B
    and C.

    Args:
        label_keys: The properties to predict.
        cutoff: The longest edge, in ångström. Default: 5.0.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> molecule, properties = dgl.data.QM9Dataset(["mu", "gap"])[0]  # doctest: +SKIP
    """

    def __init__(
        self,
        label_keys: Sequence[str],
        cutoff: float = 5.0,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        self.label_keys = [one_of(key, _KEYS, "label key", self) for key in label_keys]
        self.cutoff = cutoff
        url = _get_dgl_url("dataset/qm9_eV.npz")
        super().__init__("qm9", url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return ["qm9_eV.npz"]

    def _read(self, folder: Path) -> Stored:
        path = folder / self._files()[0]
        self.N, self.R, self.Z, *targets = read_arrays(path, "N", "R", "Z", *self.label_keys)
        self.N_cumsum, self.label = starts_of(self.N, self.R, self.Z), np.stack(targets, axis=1)
        return [], {}

    @property
    def num_tasks(self) -> int:
        """The number of properties to predict."""
        return self.label.shape[1]

    num_labels = num_classes = num_tasks

    def __getitem__(self, idx: SupportsIndex) -> tuple[DGLGraph, torch.Tensor]:
        idx = range(len(self))[idx]
        atoms = slice(*self.N_cumsum[idx : idx + 2])
        positions = self.R[atoms]
        near = np.linalg.norm(positions[:, None] - positions, axis=2) <= self.cutoff
        np.fill_diagonal(near, False)
        ndata = {
            "R": torch.tensor(positions, dtype=torch.float32),
            "Z": torch.tensor(self.Z[atoms], dtype=torch.int64),
        }
        src, dst = near.nonzero()
        g = make(src, dst, len(near), ndata).int()
        return self._transformed(g), torch.tensor(self.label[idx], dtype=torch.float32)

    def __len__(self) -> int:
        return len(self.label)


QM9 = QM9Dataset
