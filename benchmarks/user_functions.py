"""Times layers that are written with edge and mailbox functions, on Edgewise and on DGL.

    python benchmarks/user_functions.py PEERS_DIR [ROW ...]

PEERS_DIR comes from make-peers. A step is forward and backward through two layers. Exits 1 when a
row misses its target or its result differs from DGL's.
"""

import argparse
import json
import math
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from compare import print_cells, print_head, rounded
from graphs import normal
from peer import answer_of, python_of
from torch import nn
from workloads import measured

import dgl
import dgl.function as fn


def mlp(first, width):
    return nn.Sequential(nn.Linear(first, width), nn.SiLU(), nn.Linear(width, width))


class MailboxAttention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.project, self.score = nn.Linear(width, width), nn.Linear(2 * width, 1)

    def message(self, edges):
        pair = torch.cat([edges.src["z"], edges.dst["z"]], dim=1)
        return {"z": edges.src["z"], "s": F.leaky_relu(self.score(pair))}

    def reduce(self, nodes):
        return {"h": (F.softmax(nodes.mailbox["s"], dim=1) * nodes.mailbox["z"]).sum(dim=1)}

    def forward(self, g, h, e):
        g.ndata["z"] = self.project(h)
        g.update_all(self.message, self.reduce)
        return g.ndata["h"], e


class Aggregators(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mix = nn.Linear(4 * width, width)

    def reduce(self, nodes):
        m = nodes.mailbox["m"]
        spread = (F.relu((m * m).mean(1) - m.mean(1) ** 2) + 1e-3).sqrt()
        return {"all": torch.cat([m.mean(1), m.max(1)[0], m.min(1)[0], spread], dim=1)}

    def forward(self, g, h, e):
        g.ndata["h"] = h
        g.update_all(lambda edges: {"m": edges.src["h"]}, self.reduce)
        return self.mix(g.ndata["all"]), e


class Filter(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)

    def message(self, edges):
        return {"m": self.linear(edges.src["h"]) * edges.data["w"]}

    def forward(self, g, h, e):
        g.ndata["h"], g.edata["w"] = h, e
        g.update_all(self.message, fn.mean("m", "h"))
        return g.ndata["h"], e


class Transformer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)

    def forward(self, g, h, e):
        g.ndata["q"], g.ndata["k"], g.ndata["v"] = self.qkv(h).view(len(h), 3, 4, -1).unbind(1)
        g.apply_edges(lambda edges: {"s": edges.src["k"] * edges.dst["q"]})
        g.apply_edges(lambda edges: {"s": edges.data["s"] / 4})
        g.apply_edges(lambda edges: {"s": edges.data["s"].sum(-1, True).clamp(-5, 5).exp()})
        g.update_all(fn.u_mul_e("v", "s", "m"), fn.sum("m", "total"))
        g.update_all(fn.copy_e("s", "m"), fn.sum("m", "z"))
        return (g.ndata["total"] / (g.ndata["z"] + 1e-6)).flatten(1), e


class EdgeNetwork(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.edge, self.node = mlp(3 * width, width), mlp(2 * width, width)

    def message(self, edges):
        return {"e": self.edge(torch.cat([edges.src["h"], edges.dst["h"], edges.data["e"]], 1))}

    def forward(self, g, h, e):
        g.ndata["h"], g.edata["e"] = h, e
        g.apply_edges(self.message)
        g.update_all(fn.copy_e("e", "m"), fn.sum("m", "total"))
        return h + self.node(torch.cat([h, g.ndata["total"]], 1)), g.edata["e"]


class RelationMatrices(nn.Module):
    """R-GCN as it is written by hand."""

    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(TYPES, width, width))

    def transformed(self, edges):
        return torch.bmm(edges.src["h"].unsqueeze(1), self.weight[edges.data["type"]]).squeeze(1)

    def forward(self, g, h, e):
        g.ndata["h"], g.edata["type"] = h, g.edges("eid") % TYPES
        g.update_all(lambda edges: {"m": self.transformed(edges) * e}, fn.mean("m", "h"))
        return g.ndata["h"], e


class RelationBlocks(RelationMatrices):
    def __init__(self, width):
        super().__init__(0)
        self.weight = nn.Parameter(torch.empty(TYPES, width * BLOCK))

    def transformed(self, edges):
        blocks = self.weight.index_select(0, edges.data["type"]).view(-1, BLOCK, BLOCK)
        return torch.bmm(edges.src["h"].view(-1, 1, BLOCK), blocks).view(len(edges), -1)


TYPES, BLOCK = 200, 5
FACTS = {"nodes": 10_000, "degree": 2, "skew": 0.5, "width": 64, "edge_width": 1}
SKEWED = {"nodes": 20_000, "degree": 14, "skew": 0.5, "width": 64, "edge_width": 1}
MESH = {"nodes": 5_000, "degree": 19, "skew": 0, "width": 128, "edge_width": 128}
# row: (layer, sizes, least speed-up over DGL, most peak memory relative to DGL)
ROWS = {
    "mailbox_attention": (MailboxAttention, SKEWED, 120, 0.3),
    "aggregators": (Aggregators, SKEWED, 60, 0.65),
    "filter": (Filter, SKEWED, 12, 0.4),
    "transformer": (Transformer, SKEWED, 5, 0.35),
    "edge_network": (EdgeNetwork, MESH, 2, 0.6),
    "relation_matrices": (RelationMatrices, FACTS, 20, 0.2),
    "relation_blocks": (RelationBlocks, FACTS | {"width": 200}, 2, 0.6),
}


def training_step(layer, nodes, degree, skew, width, edge_width):
    rng = np.random.default_rng(0)
    src, dst = (nodes * rng.random((2, nodes * degree)) ** (1 / (1 - skew))).astype(np.int64)
    ids, loops = rng.permutation(nodes), np.arange(nodes)
    g = dgl.graph((torch.tensor(np.r_[ids[src], loops]), torch.tensor(np.r_[ids[dst], loops])))
    layers = nn.ModuleList(layer(width) for _ in range(2))
    for _, weight in sorted(layers.named_parameters()):  # the same under every version of torch
        values = rng.standard_normal(weight.shape) / (8 + weight.shape[-1]) ** 0.5
        weight.data.copy_(torch.tensor(values))
    x, edges = normal(nodes, width).requires_grad_(), normal(g.num_edges(), edge_width)

    def step():
        h, e, x.grad = x, edges, None
        for each in layers:
            with g.local_scope():
                h, e = each(g, h, e)
        h.square().sum().backward()
        return x.grad

    return step


def run_row(row, peers):
    """Prints a line of the table, and returns what the row missed."""
    ours, theirs = (
        answer_of(py, __file__, "--here", row) for py in (sys.executable, python_of(peers))
    )
    speedup, memory = theirs["ms"] / ours["ms"], ours["peak_mib"] / theirs["peak_mib"]
    print_cells(
        [row, rounded(ours["ms"]), rounded(theirs["ms"]), rounded(speedup), f"{memory:.2f}"]
    )
    least, most = ROWS[row][2:]
    found = {
        f"speed-up under {least}": speedup < least,
        f"memory over {most}": memory > most,
        "another result": not math.isclose(ours["checksum"], theirs["checksum"], rel_tol=1e-3),
    }
    return [f"Missed: {row}, {what}" for what, missed in found.items() if missed]


def main():
    if sys.argv[1:2] == ["--here"]:
        layer, sizes = ROWS[sys.argv[2]][:2]
        print(json.dumps(measured(training_step(layer, **sizes))))
        return False
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    args = parser.parse_args()
    print_head("Row", "Edgewise ms", "DGL ms", "Speed-up", "Memory")
    misses = [miss for row in args.rows for miss in run_row(row, args.peers)]
    print("", *misses, sep="\n")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
