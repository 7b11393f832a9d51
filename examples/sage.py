"""GraphSAGE (Hamilton et al. 2017) with the mean aggregator, on the whole graph."""

import citation
import torch
from torch.nn import functional as F

import dgl
from dgl.nn import SAGEConv


class SAGE(torch.nn.Module):
    def __init__(self, features: torch.Tensor, num_classes: int) -> None:
        super().__init__()
        self.words = citation.WordDropout(features, 0.5)
        self.first = SAGEConv(features.shape[1], 16, "mean", activation=F.relu)
        self.second = SAGEConv(16, num_classes, "mean", feat_drop=0.5)

    def forward(self, g: dgl.DGLGraph) -> torch.Tensor:
        return self.second(g, self.first(g, self.words()))


def train(g: dgl.DGLGraph, num_classes: int, epochs: int) -> torch.Tensor:
    model = SAGE(g.ndata["feat"], num_classes).to(g.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    least_loss = float("inf")
    for _ in range(epochs):
        model.train()
        optimizer.zero_grad()
        citation.loss(g, model(g), "train").backward()
        optimizer.step()

        model.eval()
        with torch.no_grad():
            logits = model(g)
        if (loss := citation.loss(g, logits, "val").item()) < least_loss:
            least_loss, best = loss, logits
    return best


if __name__ == "__main__":
    citation.main(train, __doc__, epochs=200)
