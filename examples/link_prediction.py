"""Predicts held-out citations with sampled GraphSAGE, and scores them against random pairs."""

import copy

import citation
import torch
from sage_sampled import SAGE
from torch.nn import functional as F

import dgl
from dgl.dataloading import DataLoader, NeighborSampler, as_edge_prediction_sampler
from dgl.dataloading.negative_sampler import Uniform


def split(g: dgl.DGLGraph) -> tuple[dgl.DGLGraph, torch.Tensor, torch.Tensor]:
    """A graph with 85% of the links in both directions, then 5% and 10% of them as pairs."""
    links = torch.stack(g.edges())
    links = links[:, links[0] < links[1]].unique(dim=1)
    count = links.shape[1]
    sizes = [count // 20, count // 10, count - count // 20 - count // 10]
    val, test, (src, dst) = links[:, torch.randperm(count)].split(sizes, dim=1)
    seen = dgl.graph((torch.cat([src, dst]), torch.cat([dst, src])), num_nodes=g.num_nodes())
    seen.ndata["feat"] = F.normalize(g.ndata["feat"])
    return seen, val, test


def auc(h: torch.Tensor, links: torch.Tensor, others: torch.Tensor) -> float:
    """The chance that a link scores higher than another pair."""
    high, low = ((h[src] * h[dst]).sum(1) for src, dst in (links, others))
    return (high[:, None] > low).float().mean().item()


def score(g: dgl.DGLGraph, num_classes: int, epochs: int) -> float:
    seen, val, test = split(g)
    not_val, not_test = (
        torch.stack(dgl.sampling.global_uniform_negative_sampling(g, links.shape[1]))
        for links in (val, test)
    )
    # A link must not be among the neighbours from which it is predicted, in either direction.
    edges = torch.arange(seen.num_edges(), device=g.device)
    sampler = as_edge_prediction_sampler(
        NeighborSampler([10, 10], prefetch_node_feats=["feat"]),
        exclude="reverse_id",
        reverse_eids=edges.roll(len(edges) // 2),
        negative_sampler=Uniform(1),
    )
    loader = DataLoader(seen, edges, sampler, batch_size=512, shuffle=True)
    model = SAGE(g.ndata["feat"].shape[1], 64, 64, dropout=0.0).to(g.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)

    best_auc = -1.0
    for _ in range(epochs):
        model.train()
        for _, links, others, blocks in loader:
            h = model(blocks)
            high, low = dgl.ops.u_dot_v(links, h, h), dgl.ops.u_dot_v(others, h, h)
            optimizer.zero_grad()
            (F.softplus(-high).mean() + F.softplus(low).mean()).backward()
            optimizer.step()
        if (val_auc := auc(model.infer(seen), val, not_val)) > best_auc:
            best_auc, best = val_auc, copy.deepcopy(model)
    return auc(best.infer(seen), test, not_test)


if __name__ == "__main__":
    citation.repeat(score, "AUC", __doc__, epochs=5)
