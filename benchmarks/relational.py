"""Times a training step of two RelGraphConv or HGTConv layers on FB15k-237, beside DGL.

    python benchmarks/relational.py [ROW ...] [--peers DIR] [--data DIR] [--threads N] [--edges N]

The training triples and their inverses are 544,230 edges of 474 types. Each step makes a new graph
from a sample of them, as R-GCN's training does. On all of them, DGL needs minutes for a row.

    basis   RelGraphConv, 100 features, 30 bases
    bdd     RelGraphConv, 500 features in 100 blocks
    hgt     HGTConv, 4 heads of 16 features

Edges are sorted by type and declared so. Exits 1 if a row is less than twice as fast as DGL's, or
gives another loss.
"""

import argparse
import json
import math
import sys
import tarfile
from pathlib import Path

import pandas as pd
import torch
from peer import answer_of, python_of

import dgl
from dgl import nn
from kernels import best_ms

TARGET = 2
# row: (features, a layer for so many edge types)
ROWS = {
    "basis": (100, lambda types: nn.RelGraphConv(100, 100, types, "basis", 30)),
    "hgt": (64, lambda types: nn.HGTConv(64, 16, 4, 1, types, dropout=0.0)),
    "bdd": (500, lambda types: nn.RelGraphConv(500, 500, types, "bdd", 100)),
}


def load(data):
    """Sources, destinations and types, from the archive of the data set's three text files."""
    with tarfile.open(Path(data, "FB15k-237/FB15k-237.tar.gz")) as archive:
        names = pd.read_table(archive.extractfile("train.txt"), header=None)
    ends = torch.from_numpy(pd.factorize(names[[0, 2]].to_numpy().ravel())[0]).view(-1, 2)
    types = torch.from_numpy(pd.factorize(names[1])[0])
    types, order = torch.cat([types, types + types.max() + 1]).sort(stable=True)
    return *torch.cat([ends, ends.flip(1)])[order].T.contiguous(), types


def measure(row, edges, src, dst, types):
    """The time of a step in ms, and the first step's loss."""
    torch.manual_seed(0)
    size, make = ROWS[row]
    nodes, count = int(src.max()) + 1, int(types.max()) + 1
    chosen = torch.randperm(len(src))[:edges].sort().values
    src, dst, types = src[chosen], dst[chosen], types[chosen]
    table, layers = torch.nn.Embedding(nodes, size), [make(count), make(count)]
    optimizer = torch.optim.Adam(torch.nn.ModuleList([table, *layers]).parameters())
    norm = 1 / torch.bincount(dst)[dst, None]
    extra = (torch.zeros(nodes, dtype=torch.int64), types) if row == "hgt" else (types, norm)
    losses = []

    def step():
        g, h = dgl.graph((src, dst), num_nodes=nodes), table.weight
        for layer in layers:
            h = layer(g, h, *extra, presorted=True).tanh()
        loss = h.square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    return best_ms(step), losses[0]


def measure_peer(args, row):
    options = ["--data", args.data, "--threads", args.threads, "--edges", args.edges]
    return answer_of(
        python_of(args.peers), __file__, row, "--serve", *options, threads=args.threads
    )


def report(args, triples):
    columns = ["Edgewise ms", *["DGL ms", "speed-up"] * bool(args.peers)]
    print(f"{'row':6}", *(f"{name:>12}" for name in columns))
    failed = False
    for row in args.rows:
        ours, loss = measure(row, args.edges, *triples)
        figures, misses = [ours], []
        if args.peers:
            theirs, their_loss = measure_peer(args, row)
            figures += [theirs, theirs / ours]
            misses += ["target missed"] * (theirs < TARGET * ours)
            misses += ["loss differs"] * (not math.isclose(loss, their_loss, rel_tol=1e-3))
        print(f"{row:6}", *(f"{figure:12.2f}" for figure in figures), *misses, flush=True)
        failed |= bool(misses)
    return failed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    parser.add_argument("--peers", type=Path, help="the folder that make-peers filled")
    parser.add_argument("--data", default=".", help="the folder that holds FB15k-237/")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--edges", type=int, default=30_000, help="how many in a step")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no row is named {', '.join(unknown)}; the rows are {', '.join(ROWS)}")
    torch.set_num_threads(args.threads)
    triples = load(args.data)
    if args.serve:
        return print(json.dumps(measure(args.rows[0], args.edges, *triples)))
    return report(args, triples)


if __name__ == "__main__":
    sys.exit(main())
