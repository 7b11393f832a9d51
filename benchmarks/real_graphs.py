"""The edges of public graphs, from their publishers' files in one folder each."""

from pathlib import Path

import numpy as np
import scipy.io
import torch

READERS = {
    "tolokers": lambda root: np.load(root / "tolokers/tolokers.npz")["edges"],
    "blogcatalog": lambda root: np.stack(
        scipy.sparse.triu(
            scipy.io.loadmat(root / "blogcatalog/blogcatalog.mat")["network"]
        ).nonzero(),
        1,
    ),
    "ddi": lambda root: np.loadtxt(root / "ogbl_ddi/raw/edge.csv.gz", np.int64, delimiter=","),
    "facebook": lambda root: np.loadtxt(
        root / "musae_facebook/facebook_edges.csv", np.int64, delimiter=",", skiprows=1
    ),
}


def load(name, root):
    """(sources, destinations, nodes), with each edge in both directions and a loop on each node."""
    src, dst = READERS[name](Path(root)).T.astype(np.int64)
    loops = np.arange(max(src.max(), dst.max()) + 1)
    ends = np.r_[src, dst, loops], np.r_[dst, src, loops]
    return *map(torch.from_numpy, ends), len(loops)
