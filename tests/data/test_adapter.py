import pytest
import torch

import dgl
from dgl import DGLError
from dgl.data import AsGraphPredDataset, AsLinkPredDataset, AsNodePredDataset, KarateClubDataset

RATIO = [0.5, 0.25, 0.25]


def pairs(ends):
    return set(zip(*(ids.tolist() for ids in ends), strict=True))


def test_a_random_node_split_is_kept_but_the_graph_is_not():
    club = KarateClubDataset()
    first = AsNodePredDataset(club, RATIO)
    assert "train_mask" not in club[0].ndata
    assert first[0].ndata["val_mask"].nonzero().flatten().equal(first.val_idx)
    assert (len(first.train_idx), first.num_classes, len(list(first))) == (17, 2, 1)
    again = AsNodePredDataset(KarateClubDataset(dgl.add_self_loop), RATIO)
    assert (again.test_idx.tolist(), again[0].num_edges()) == (first.test_idx.tolist(), 190)
    assert not AsNodePredDataset(club, RATIO, force_reload=True).train_idx.equal(first.train_idx)
    smaller = KarateClubDataset(lambda g: g.subgraph(range(8)))
    assert len(AsNodePredDataset(smaller, RATIO).train_idx) == 4


def test_a_heterograph_in_ogbs_form():
    class Typed(list):
        def get_idx_split(self):
            return {part: {"b": [i]} for i, part in enumerate(("test", "valid", "train"))}

    g = dgl.heterograph({("a", "to", "b"): ([0], [2])})
    task = AsNodePredDataset(Typed([(g, {"b": torch.tensor([[4], [4], [1]])})]), None, "b")
    assert task[0].nodes["b"].data["label"].tolist() == [4, 4, 1]
    assert (task.train_idx.tolist(), task.num_classes) == ([2], 2)


def test_links_are_split_without_overlap_and_negatives_are_no_edges():
    club = KarateClubDataset()
    task, edges = AsLinkPredDataset(club, RATIO, neg_ratio=2), pairs(club[0].edges())
    (val, no_val), (test, no_test) = (map(pairs, p) for p in (task.val_edges, task.test_edges))
    train = pairs(task.train_graph.edges())
    assert (train | val | test, len(train), len(val), len(test)) == (edges, 78, 39, 39)
    assert (len(no_val), len(no_val | no_test), edges & (no_val | no_test)) == (78, 156, set())
    assert pairs(AsLinkPredDataset(club, RATIO, neg_ratio=2).test_edges[1]) == no_test
    shifted = KarateClubDataset(lambda g: dgl.graph(tuple((ids + 1) % 34 for ids in g.edges())))
    moved = AsLinkPredDataset(shifted, RATIO, neg_ratio=2)
    assert pairs(moved.train_graph.edges()) < pairs(shifted[0].edges())


def test_graphs_are_split():
    shapes = dgl.data.MiniGCDataset(8, 6, 8)
    task = AsGraphPredDataset(shapes, RATIO)
    assert torch.cat([task.train_idx, task.val_idx, task.test_idx]).sort()[0].equal(shapes.labels)
    assert [label for _, label in task[task.val_idx]] == task.val_idx.tolist()
    assert (task.num_classes, task.num_tasks, task.node_feat_size) == (8, 1, None)
    assert AsGraphPredDataset(task).test_idx.equal(task.test_idx)


@pytest.mark.parametrize("kind", [AsNodePredDataset, AsLinkPredDataset, AsGraphPredDataset])
def test_a_missing_or_wrong_split_is_refused(kind):
    with pytest.raises(DGLError, match="Give `split_ratio`"):
        kind(KarateClubDataset())
    with pytest.raises(DGLError, match="give 3 fractions"):
        kind(KarateClubDataset(), [0.5, 0.5])
