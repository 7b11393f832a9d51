"""GAT, set up as in Veličković et al. (2018) for Cora and Citeseer."""

import citation
import torch
from torch.nn import functional as F

import dgl
from dgl.nn import GATConv

PATIENCE = 100


class GAT(torch.nn.Module):
    def __init__(self, features: torch.Tensor, num_classes: int) -> None:
        super().__init__()
        self.words = citation.WordDropout(features, 0.6)
        self.first = GATConv(features.shape[1], 8, num_heads=8, attn_drop=0.6, activation=F.elu)
        self.second = GATConv(64, num_classes, num_heads=1, feat_drop=0.6, attn_drop=0.6)

    def forward(self, g: dgl.DGLGraph) -> torch.Tensor:
        hidden = self.first(g, self.words()).flatten(1)
        return self.second(g, hidden).mean(1)


def train(g: dgl.DGLGraph, num_classes: int, epochs: int) -> torch.Tensor:
    g = dgl.add_self_loop(dgl.remove_self_loop(g))
    model = GAT(g.ndata["feat"], num_classes).to(g.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)

    least_loss, best_accuracy, waited = float("inf"), 0.0, 0
    for _ in range(epochs):
        model.train()
        optimizer.zero_grad()
        citation.loss(g, model(g), "train").backward()
        optimizer.step()

        model.eval()
        with torch.no_grad():
            logits = model(g)
        # Keep an epoch that is best in both validation measures; go on while either improves.
        loss, accuracy = citation.loss(g, logits, "val").item(), citation.accuracy(g, logits, "val")
        if loss <= least_loss and accuracy >= best_accuracy:
            best = logits
        waited = 0 if loss <= least_loss or accuracy >= best_accuracy else waited + 1
        least_loss, best_accuracy = min(loss, least_loss), max(accuracy, best_accuracy)
        if waited == PATIENCE:
            break
    return best


if __name__ == "__main__":
    citation.main(train, __doc__, epochs=1000)
