import numpy as np
import pytest
import torch

import dgl
from dgl import DGLError


@pytest.mark.parametrize(
    ("kind", "edges", "labels"),
    [
        ("BAShape", 2055, [300, 160, 160, 80]),
        ("BACommunity", 3872, [300, 160, 160, 80] * 2),
        ("TreeCycle", 963, [511, 360]),
        ("TreeGrid", 1705, [511, 720]),
    ],
)
def test_planted_graphs_have_dgls_sizes(tmp_path, kind, edges, labels):
    dataset = getattr(dgl.data, f"{kind}Dataset")(seed=1)
    assert (dataset[0].num_edges(), dataset[0].ndata["label"].bincount().tolist()) == (
        edges,
        labels,
    )
    assert dataset.num_classes == len(labels)
    assert not any(tmp_path.iterdir())


def test_an_unseeded_graph_is_kept_for_its_settings():
    def edges(**options):
        return torch.cat(dgl.data.BAShapeDataset(30, 2, 4, **options)[0].edges()).tolist()

    assert edges() == edges() != edges(force_reload=True)
    assert len(edges(perturb_ratio=0.5)) > len(edges())
    assert edges(seed=1) == edges(seed=1) != edges(seed=2)
    with pytest.raises(DGLError, match="no room"):
        edges(perturb_ratio=99)


def test_the_eight_shapes():
    dataset = dgl.data.MiniGCDataset(9, 6, 7)
    assert dataset.labels.tolist() == [*range(8), 7]
    assert [(g.num_edges() - g.num_nodes()) // 2 for g, _ in dataset] == [
        6,
        5,
        10,
        8,
        4,
        7,
        15,
        9,
        9,
    ]


def test_block_models_tie_nodes_within_or_between_communities():
    rng = np.random.RandomState(0)
    dataset = dgl.data.SBMMixtureDataset(2, 20, 2, pq=[(5, 0), (0, 5)], rng=rng)
    for (g, lines, degrees, _, sources), inside in zip(dataset, (True, False), strict=True):
        assert ((sources // 10 == g.edges()[1] // 10) == inside).all()
        assert lines.num_nodes() == g.num_edges() == degrees.sum() > 0
    g, *_, sources = dataset.collate_fn(list(dataset))
    assert sources.tolist() == g.edges()[0].tolist()
    assert len(dgl.data.SBMMixtureDataset(3, 20, 2)) == 3
