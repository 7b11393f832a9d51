"""The published files give the graphs that DGL 2.3 gives."""

import zlib

import pytest
import torch

from dgl.data import CiteseerGraphDataset, CoraGraphDataset, PubmedGraphDataset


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
