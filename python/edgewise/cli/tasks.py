"""The graphs that `edgewise train` learns from, each with features, labels and a split."""

from pathlib import Path

import torch

from edgewise.data import CitationGraphDataset, KarateClubDataset
from edgewise.graph import DGLGraph


def load(name: str, data_dir: Path | None) -> DGLGraph:
    if name != "karate":
        return CitationGraphDataset(name, raw_dir=data_dir, verbose=False)[0]
    # The club comes with labels only, so each member is a feature of their own.
    g = KarateClubDataset()[0]
    turn = torch.arange(g.num_nodes()) % 4
    g.ndata["feat"] = torch.eye(g.num_nodes())
    g.ndata.update({"train_mask": turn == 0, "val_mask": turn == 1, "test_mask": turn >= 2})
    return g
