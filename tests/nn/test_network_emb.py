"""Embeddings from walks: their losses, their samples, and that they learn."""

import pytest
import torch
from torch.nn.functional import logsigmoid
from torch.testing import assert_close

import dgl
from dgl import nn
from edgewise.nn.network_emb.skip_gram import draw_nodes


def two_cliques():
    u, v = torch.block_diag(*[1 - torch.eye(4)] * 2).nonzero().T
    return dgl.graph((u, v))


@pytest.mark.parametrize("fast_neg", [False, True])
def test_deepwalk_loss_leaves_out_padding(fast_neg):
    model = nn.DeepWalk(two_cliques(), 4, 3, 1, 0.5, 2, fast_neg)
    own, context = model.node_embed.weight.data.normal_(), torch.randn(4)
    model.context_embed.weight.data[:] = context  # so that all negatives are alike
    scores = own[[0, 1, 1, 2, 5, 6]] @ context
    expected = -(logsigmoid(scores) + 0.5 * 2 * logsigmoid(-scores)).mean()
    assert_close(model(torch.tensor([[0, 1, 2], [5, 6, -1], [7, -1, -1]])), expected)
    assert model(model.sample([])) == 0


@pytest.mark.parametrize("kind", ["batch negatives", "graph negatives", "metapath"])
def test_training_separates_two_cliques(kind):
    if kind == "metapath":
        model = nn.MetaPath2Vec(two_cliques(), ["_E"] * 4, 2, emb_dim=8)
    else:
        model = nn.DeepWalk(two_cliques().int(), 8, 6, 2, fast_neg=kind == "batch negatives")
    optimizer = torch.optim.SparseAdam(list(model.parameters()), 0.05)
    for _ in range(40):
        batch = model.sample(list(range(8)))
        optimizer.zero_grad()
        (model(*batch) if kind == "metapath" else model(batch)).backward()
        optimizer.step()
    z = torch.nn.functional.normalize(model.node_embed.weight)
    together = torch.block_diag(*[torch.ones(4, 4)] * 2).bool()
    assert (z @ z.T)[together].min() > (z @ z.T)[~together].max()


def test_metapath_pairs_cover_the_window_and_stop_at_dead_ends():
    g = dgl.heterograph({("u", "r", "c"): ([0, 1], [0, 1]), ("c", "s", "u"): ([0], [2])})
    model = nn.MetaPath2Vec(g, ["r", "s"], 1, emb_dim=4, negative_size=3)
    assert model.local_to_global_nid == {"c": [0, 1], "u": [2, 3, 4]}
    u, v, negatives = model.sample([0, 1, 2])
    assert sorted(torch.stack([u, v], 1).tolist()) == [
        [0, 2],
        [0, 4],
        [1, 3],
        [2, 0],
        [3, 1],
        [4, 0],
    ]
    own, context = model.node_embed.weight.data.normal_(), model.context_embed.weight.data.normal_()
    scores = own @ context.T
    expected = logsigmoid(scores[u, v]) + logsigmoid(-scores[u[:, None], negatives]).sum(1)
    assert_close(model(u, v, negatives), -expected.mean())
    assert model(*model.sample([])) == 0


def test_negatives_follow_their_distribution():
    chances = torch.tensor([0, 0.25, 0, 0.75, 0])
    shares = draw_nodes(chances, 10_000).bincount(minlength=5) / 10_000
    assert_close(shares, chances, rtol=0.05, atol=0)
