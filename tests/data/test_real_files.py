"""The published files give the graphs that DGL 2.3 gives."""

import zlib

import pytest
import torch

from data.fingerprints import fingerprint
from dgl.data import (
    ActorDataset,
    CiteseerGraphDataset,
    CoraGraphDataset,
    GINDataset,
    PubmedGraphDataset,
    TexasDataset,
    TUDataset,
)


@pytest.mark.parametrize(
    ("kind", "shape", "edges", "classes", "checksum_from_dgl"),
    [
        (CoraGraphDataset, (2708, 1433), 10556, 7, 0xA0E6524B),
        (CiteseerGraphDataset, (3327, 3703), 9228, 6, 0x6133349B),
        (PubmedGraphDataset, (19717, 500), 88651, 3, 0x5E7BF3CA),
    ],
)
def test_edges_labels_masks_and_words(data_dir, kind, shape, edges, classes, checksum_from_dgl):
    dataset = kind(raw_dir=data_dir)
    g, features = dataset[0], dataset[0].ndata["feat"]
    assert (features.shape, g.num_edges(), dataset.num_classes) == (shape, edges, classes)
    torch.testing.assert_close(features.sum(1), features.any(1).float())
    columns = [g.ndata[key] for key in ("label", "train_mask", "val_mask", "test_mask")]
    parts = (part.numpy().tobytes() for part in (*g.edges(), *columns, features != 0))
    assert zlib.crc32(b"".join(parts)) == checksum_from_dgl


@pytest.mark.parametrize(
    ("kind", "arguments", "folder", "fingerprint_from_dgl"),
    [
        (TUDataset, ["MUTAG"], ".", 0x82C25709),
        (GINDataset, ["MUTAG", True], "gin", 0x26F1D0BB),
        (TexasDataset, [], ".", 0xDC643BF7),
    ],
)
def test_whole_items(data_dir, kind, arguments, folder, fingerprint_from_dgl):
    assert fingerprint(kind(*arguments, raw_dir=data_dir / folder)) == fingerprint_from_dgl


def test_actor_is_read_under_its_published_names(data_dir):
    g = ActorDataset(data_dir)[0]
    assert (g.num_edges(), g.ndata["feat"].shape) == (33391, (7600, 932))
