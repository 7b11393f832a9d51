"""What the examples share: the command line, the data, and dropout on a bag of words."""

import argparse
import statistics

import torch
from torch.nn import functional as F

import dgl

DATASETS = {
    "cora": dgl.data.CoraGraphDataset,
    "citeseer": dgl.data.CiteseerGraphDataset,
    "pubmed": dgl.data.PubmedGraphDataset,
}


class WordDropout(torch.nn.Module):
    """Returns the features, with dropout in training.

    A dropped zero is still zero, so random numbers are drawn for the non-zero entries only.
    """

    def __init__(self, features: torch.Tensor, p: float) -> None:
        super().__init__()
        self.features, self.p = features, p
        self.nonzero = features.nonzero(as_tuple=True)
        self.dropped = torch.zeros_like(features)

    def forward(self) -> torch.Tensor:
        if not self.training:
            return self.features
        self.dropped[self.nonzero] = F.dropout(self.features[self.nonzero], self.p)
        return self.dropped


def loss(g: dgl.DGLGraph, logits: torch.Tensor, split: str) -> torch.Tensor:
    mask = g.ndata[f"{split}_mask"]
    return F.cross_entropy(logits[mask], g.ndata["label"][mask])


def accuracy(g: dgl.DGLGraph, logits: torch.Tensor, split: str) -> float:
    right = logits.argmax(1) == g.ndata["label"]
    return right[g.ndata[f"{split}_mask"]].float().mean().item()


def main(train, description: str, epochs: int) -> None:
    """Calls `train(g, num_classes, epochs)`, which returns logits, once for each seed."""

    def score(g: dgl.DGLGraph, num_classes: int, epochs: int) -> float:
        return accuracy(g, train(g, num_classes, epochs), "test")

    repeat(score, "accuracy", description, epochs)


def repeat(score, metric: str, description: str, epochs: int) -> None:
    """Prints `score(g, num_classes, epochs)` for each seed, and the mean, in per cent."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--dataset", choices=DATASETS, default="cora")
    parser.add_argument("--data-dir", help="where the files are, or are downloaded to")
    parser.add_argument("--seeds", type=int, default=10, help="how many runs")
    parser.add_argument("--epochs", type=int, default=epochs, help="the most epochs in a run")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    if min(args.seeds, args.epochs) < 1:
        parser.error("--seeds and --epochs must be at least 1")
    try:
        dataset = DATASETS[args.dataset](raw_dir=args.data_dir)
        g = dataset[0].to(args.device)
    except dgl.DGLError as error:
        parser.exit(2, f"{error}\n")

    scores = []
    for seed in range(args.seeds):
        torch.manual_seed(seed)
        dgl.seed(seed)
        scores.append(100 * score(g, dataset.num_classes, args.epochs))
        print(f"seed {seed}: test {metric} {scores[-1]:.1f}", flush=True)
    print(f"mean {statistics.mean(scores):.2f}, standard deviation {statistics.pstdev(scores):.2f}")
