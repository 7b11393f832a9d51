"""Small models with the interfaces that the explainers call. They also run on the original DGL."""

import torch

import dgl


class Typed(torch.nn.Module):
    """One weighted sum over each relation, and logits for the graph or for each node."""

    def __init__(self, pooled):
        super().__init__()
        self.pooled = pooled
        self.inner, self.outer = torch.nn.Linear(3, 4), torch.nn.Linear(4, 2)

    def forward(self, graph, feat, eweight=None, embed=False, edge_weight=None, shift=0):
        weights = eweight or edge_weight
        z = {ntype: self.inner(x + shift) for ntype, x in feat.items()}
        h = dict(z)
        for etype in graph.canonical_etypes:
            u, v = graph.edges(etype=etype)
            messages = z[etype[0]][u] * (weights[etype][:, None] if weights else 1)
            h[etype[2]] = h[etype[2]].index_add(0, v, messages)
        h = {ntype: x.tanh() for ntype, x in h.items()}
        if embed:
            return h
        if self.pooled:
            return self.outer(sum(x.sum(0, keepdim=True) for x in h.values()))
        return {ntype: self.outer(x) for ntype, x in h.items()}


class Plain(Typed):
    def forward(self, graph, feat, eweight=None, embed=False, edge_weight=None, shift=0):
        weight = edge_weight if eweight is None else eweight
        weights = None if weight is None else {graph.canonical_etypes[0]: weight}
        out = super().forward(graph, {"_N": feat}, weights, embed, shift=shift)
        return out["_N"] if isinstance(out, dict) else out


def plain_input():
    u, v = [0, 1, 2, 3, 4, 5, 1], [1, 2, 3, 4, 5, 6, 4]
    return dgl.graph((u + v, v + u)), torch.randn(7, 3)


def typed_input():
    u, v = [0, 1, 1, 2, 3], [0, 0, 1, 1, 2]
    relations = {("a", "ab", "b"): (u, v), ("b", "ba", "a"): (v, u)}
    relations["a", "aa", "a"] = [2, 3], [3, 2]
    return dgl.heterograph(relations), {"a": torch.randn(4, 3), "b": torch.randn(3, 3)}
