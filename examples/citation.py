"""What the examples share: the command line, the data, and dropout on a bag of words."""

import argparse
import statistics

import dgl
import torch
from torch.nn import functional as F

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
        scores.append(100 * accuracy(g, train(g, dataset.num_classes, args.epochs), "test"))
        print(f"seed {seed}: test accuracy {scores[-1]:.1f}", flush=True)
    print(f"mean {statistics.mean(scores):.2f}, standard deviation {statistics.pstdev(scores):.2f}")
