"""GCN, set up as in Kipf and Welling (2017)."""

import citation
import torch
from torch.nn import functional as F

import dgl
from dgl.nn import GraphConv


class GCN(torch.nn.Module):
    def __init__(self, features: torch.Tensor, num_classes: int) -> None:
        super().__init__()
        self.words = citation.WordDropout(features, 0.5)
        self.first = GraphConv(features.shape[1], 16, bias=False, activation=F.relu)
        self.second = GraphConv(16, num_classes, bias=False)

    def forward(self, g: dgl.DGLGraph) -> torch.Tensor:
        hidden = self.first(g, self.words())
        return self.second(g, F.dropout(hidden, 0.5, self.training))


def train(g: dgl.DGLGraph, num_classes: int, epochs: int) -> torch.Tensor:
    g = dgl.add_self_loop(g)
    model = GCN(g.ndata["feat"], num_classes).to(g.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def objective(logits: torch.Tensor, split: str) -> torch.Tensor:
        return citation.loss(g, logits, split) + 5e-4 / 2 * model.first.weight.square().sum()

    history = []
    for _ in range(epochs):
        model.train()
        optimizer.zero_grad()
        objective(model(g), "train").backward()
        optimizer.step()

        model.eval()
        with torch.no_grad():
            logits = model(g)
            history.append(objective(logits, "val").item())
        # Stop once the validation loss is above its mean over the ten epochs before.
        if len(history) > 11 and history[-1] > sum(history[-11:-1]) / 10:
            break
    return logits


if __name__ == "__main__":
    citation.main(train, __doc__, epochs=200)
