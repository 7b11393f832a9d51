"""Classifies ACM papers on a graph of papers, authors and subjects, with HeteroGraphConv."""

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from torch.nn import functional as F

import dgl
from dgl.nn import HeteroGraphConv, HeteroLinear, SAGEConv

WIDTH = 64


def load(folder: Path) -> dgl.DGLGraph:
    """Authors and subjects have no features, so they get the mean of their papers' words."""
    edges = {}
    for ntype, file in (("author", "pa.txt"), ("subject", "ps.txt")):
        papers, others = torch.from_numpy(np.loadtxt(folder / file, np.int64)).T
        edges["paper", f"to_{ntype}", ntype] = papers, others
        edges[ntype, f"from_{ntype}", "paper"] = others, papers
    g = dgl.heterograph(edges)
    words = scipy.sparse.load_npz(folder / "p_feat.npz").toarray()
    g.nodes["paper"].data["x"] = F.normalize(torch.from_numpy(words).float())
    for etype in ("to_author", "to_subject"):
        g.update_all(dgl.function.copy_u("x", "m"), dgl.function.mean("m", "x"), etype=etype)
    return g


class Model(torch.nn.Module):
    def __init__(self, g: dgl.DGLGraph, num_classes: int) -> None:
        super().__init__()
        self.project = HeteroLinear({t: x.shape[1] for t, x in g.ndata["x"].items()}, WIDTH)
        self.convs = torch.nn.ModuleList(
            HeteroGraphConv({name: SAGEConv(WIDTH, size, "mean", 0.5) for name in g.etypes})
            for size in (WIDTH, num_classes)
        )

    def forward(self, g: dgl.DGLGraph) -> torch.Tensor:
        h = self.project(g.ndata["x"])
        for conv in self.convs:
            h = conv(g, {ntype: F.elu(x) for ntype, x in h.items()})
        return h["paper"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="data/acm of liun-online/HeCo")
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    torch.manual_seed(0)
    g = load(args.data_dir).to(args.device)
    labels, train, val, test = (
        torch.from_numpy(np.load(args.data_dir / f"{name}.npy")).long().to(args.device)
        for name in ("labels", "train_60", "val_60", "test_60")
    )

    model = Model(g, int(labels.max()) + 1).to(args.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)
    history = []
    for _ in range(args.epochs):
        optimizer.zero_grad()
        F.cross_entropy(model.train()(g)[train], labels[train]).backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(g)
        history.append((F.cross_entropy(logits[val], labels[val]).item(), logits))
    best = min(history, key=lambda entry: entry[0])[1]
    print(f"accuracy {100 * (best[test].argmax(1) == labels[test]).float().mean():.2f}")


if __name__ == "__main__":
    main()
