"""GIN on MUTAG with 10-fold cross-validation, set up as in Xu et al. (2019)."""

import argparse

import torch
from torch.nn import BatchNorm1d, Linear, ReLU
from torch.nn import functional as F

import dgl
from dgl.nn import GINConv, SumPooling

WIDTH, LAYERS, FOLDS = 32, 4, 10


class GIN(torch.nn.Module):
    def __init__(self, in_size: int, num_classes: int) -> None:
        super().__init__()
        sizes = [in_size] + [WIDTH] * LAYERS
        self.convs = torch.nn.ModuleList(
            GINConv(torch.nn.Sequential(*dense(size), *dense(WIDTH))) for size in sizes[:-1]
        )
        self.heads = torch.nn.ModuleList(Linear(size, num_classes) for size in sizes)
        self.pool = SumPooling()

    def forward(self, g: dgl.DGLGraph) -> torch.Tensor:
        states = [g.ndata["attr"]]
        for conv in self.convs:
            states.append(conv(g, states[-1]))
        votes = (head(self.pool(g, h)) for head, h in zip(self.heads, states, strict=True))
        return sum(F.dropout(vote, 0.5, self.training) for vote in votes)


def dense(in_size: int) -> list[torch.nn.Module]:
    return [Linear(in_size, WIDTH), BatchNorm1d(WIDTH), ReLU()]


def train(graphs: list, labels: torch.Tensor, held_out: torch.Tensor, args) -> list[float]:
    """The accuracy on the held-out graphs after each epoch."""

    def batch(ids: torch.Tensor) -> dgl.DGLGraph:
        return dgl.batch([graphs[i] for i in ids.tolist()]).to(args.device)

    model = GIN(graphs[0].ndata["attr"].shape[1], int(labels.max()) + 1).to(args.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 50, 0.5)
    training, test = (~held_out).nonzero()[:, 0], batch(held_out.nonzero()[:, 0])
    history = []
    for _ in range(args.epochs):
        model.train()
        for ids in training[torch.randperm(len(training))].split(32):
            optimizer.zero_grad()
            F.cross_entropy(model(batch(ids)), labels[ids].to(args.device)).backward()
            optimizer.step()
        schedule.step()
        with torch.no_grad():
            right = model.eval()(test).argmax(1).cpu() == labels[held_out]
        history.append(100 * right.float().mean().item())
    return history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="where the files are, or are downloaded to")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    torch.manual_seed(0)
    dataset = dgl.data.GINDataset("MUTAG", self_loop=False, raw_dir=args.data_dir)
    graphs, labels = zip(*(dataset[i] for i in range(len(dataset))), strict=True)
    labels = torch.stack(labels).long()

    # Dealing the graphs out in order of class gives each fold its share of both.
    folds = torch.empty_like(labels)
    folds[(labels + torch.rand(len(labels))).argsort()] = torch.arange(len(labels)) % FOLDS
    scores = torch.tensor([train(graphs, labels, folds == fold, args) for fold in range(FOLDS)])
    for name, epoch in (("best", scores.mean(0).argmax()), ("last", args.epochs - 1)):
        mean, spread = scores[:, epoch].mean(), scores[:, epoch].std(correction=0)
        print(f"{name} epoch ({epoch + 1}): accuracy {mean:.2f}, standard deviation {spread:.2f}")


if __name__ == "__main__":
    main()
