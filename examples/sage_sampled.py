"""GraphSAGE (Hamilton et al. 2017), trained on sampled blocks and applied layer by layer."""

import copy

import citation
import torch
from torch.nn import functional as F

import dgl
from dgl.dataloading import DataLoader, MultiLayerFullNeighborSampler, NeighborSampler
from dgl.nn import SAGEConv


class SAGE(torch.nn.Module):
    def __init__(self, features: int, hidden: int, out: int, dropout: float) -> None:
        super().__init__()
        first = SAGEConv(features, hidden, "mean", feat_drop=dropout, activation=F.relu)
        self.layers = torch.nn.ModuleList([first, SAGEConv(hidden, out, "mean", feat_drop=dropout)])

    def forward(self, blocks: list[dgl.DGLGraph]) -> torch.Tensor:
        h = blocks[0].srcdata["feat"]
        for layer, block in zip(self.layers, blocks, strict=True):
            h = layer(block, h)
        return h

    @torch.no_grad()
    def infer(self, g: dgl.DGLGraph) -> torch.Tensor:
        """The exact output for every node. One layer at a time, no node is computed twice."""
        self.eval()
        loader = DataLoader(g, g.nodes(), MultiLayerFullNeighborSampler(1), batch_size=4096)
        h = g.ndata["feat"]
        for layer in self.layers:
            h = torch.cat([layer(blocks[0], h[sources]) for sources, _, blocks in loader])
        return h


def train(g: dgl.DGLGraph, num_classes: int, epochs: int) -> torch.Tensor:
    model = SAGE(g.ndata["feat"].shape[1], 16, num_classes, dropout=0.5).to(g.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    sampler = NeighborSampler([10, 10], prefetch_node_feats=["feat"], prefetch_labels=["label"])
    train_ids, val_ids = (g.ndata[f"{s}_mask"].nonzero().squeeze(1) for s in ("train", "val"))
    train_loader = DataLoader(g, train_ids, sampler, batch_size=20, shuffle=True)
    val_loader = DataLoader(g, val_ids, sampler, batch_size=500)

    def loss(blocks: list[dgl.DGLGraph]) -> torch.Tensor:
        return F.cross_entropy(model(blocks), blocks[-1].dstdata["label"])

    least_loss = float("inf")
    for _ in range(epochs):
        model.train()
        for _, _, blocks in train_loader:
            optimizer.zero_grad()
            loss(blocks).backward()
            optimizer.step()

        model.eval()
        with torch.no_grad():
            val_loss = sum(loss(blocks).item() for _, _, blocks in val_loader)
        if val_loss < least_loss:
            least_loss, best = val_loss, copy.deepcopy(model)
    return best.infer(g)


if __name__ == "__main__":
    citation.main(train, __doc__, epochs=40)
