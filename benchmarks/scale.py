"""Checks that costs grow no faster than the job, that offsets pass 2^31, and that nothing leaks.

    python benchmarks/scale.py [growth] [offsets] [leaks]

It needs 12 GiB of memory and 2 GiB of temporary disk. Exits 1 when a check fails.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import graphs
import torch
from peer import answer_of
from workloads import measured, memory_mib, training_step

import dgl
from dgl import nn, ops

FACTOR = 10
SAMPLED_EDGES = 8_000_000
JOBS = ["build", "gcn", "gat", "sample", "save", "load"]
# The small graph's features are partly cached, and the large one's are not.
MOST_TIME_GROWTH = dict.fromkeys(JOBS, 1.5 * FACTOR) | {"sample": 1.3 * FACTOR}
MOST_MEMORY_GROWTH = 1.1 * FACTOR


def job(name, factor, folder):
    src, dst, n = graphs.power_law("arxiv", factor)
    if name == "build":
        return lambda: dgl.graph((src, dst), num_nodes=n).create_formats_()
    g, path = dgl.graph((src, dst), num_nodes=n), str(Path(folder, "graph.bin"))
    if name == "sample":
        return lambda: sample_edges(g, factor * SAMPLED_EDGES)
    g.ndata["x"] = x = torch.rand(n, 128)
    if name == "save":
        return lambda: dgl.save_graphs(path, g)
    if name == "load":
        dgl.save_graphs(path, g)
        return lambda: dgl.load_graphs(path) and None
    layers = {
        "gcn": [nn.GraphConv(128, 128), nn.GraphConv(128, 40)],
        "gat": [nn.GATConv(128, 16, 8), nn.GATConv(128, 40, 1)],
    }[name]
    return training_step(torch.nn.ModuleList(layers), lambda layer, h: layer(g, h).flatten(1), x)


def sample_edges(g, count):
    """The job is counted in edges: a batch has more on a large graph, where fewer nodes repeat."""
    sampler = dgl.dataloading.NeighborSampler([5, 10, 15])
    for seeds in g.nodes().split(1024):
        count -= sum(block.num_edges() for block in sampler.sample_blocks(g, seeds)[2])
        if count <= 0:
            return


def growth():
    print(
        f"| Job | ms | x{FACTOR} | Growth | Peak MiB | x{FACTOR} | Growth |\n|---"
        + "|--:" * 6
        + "|"
    )
    passed = True
    for name in JOBS:
        runs = [answer_of(sys.executable, __file__, "--job", name, size) for size in (1, FACTOR)]
        cells = [name]
        for figure, most in (("ms", MOST_TIME_GROWTH[name]), ("peak_mib", MOST_MEMORY_GROWTH)):
            small, large = (max(run[figure], 1) for run in runs)
            missed = ", **missed**" * (large > most * small)
            cells += [f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}{missed}"]
            passed &= not missed
        print(f"| {' | '.join(cells)} |", flush=True)
    return passed


def offsets():
    """The ops that touch the last rows of 2^31 + 2^20 numbers agree with those rows alone."""
    rows, width, tail = 2**21 + 2**10, 2**10, 2**11
    x = torch.zeros(rows, width, dtype=torch.bfloat16)
    x[-tail:] = torch.rand(tail, width)
    src, dst = torch.randint(tail, (2, 4 * tail), dtype=torch.int32)
    small = dgl.graph((src, dst), num_nodes=tail)
    large = dgl.graph((src + rows - tail, dst + rows - tail), num_nodes=rows)
    w = torch.rand(len(src), 1, dtype=x.dtype)

    def attend(g, x):
        heads = x.view(len(x), 4, -1)
        return ops.attention(g, heads, heads, heads)

    calls = {
        "sum": ops.copy_u_sum,
        "weighted mean": lambda g, x: ops.u_mul_e_mean(g, x, w),
        "max": ops.copy_u_max,
        "dot": lambda g, x: ops.u_dot_v(g, x, x),
        "add": lambda g, x: ops.u_add_v(g, x, x),
        "attention": attend,
        "readout": lambda g, x: ops.segment_reduce([len(x) - tail, tail], x, "sum"),
    }
    passed = True
    for name, call in calls.items():
        want = call(small, x[-tail:])
        agrees = torch.equal(call(large, x)[-len(want) :], want)
        print(f"{name} over {x.numel():,} numbers: {'right' if agrees else 'WRONG'}", flush=True)
        passed &= agrees
    return passed


def leaks(steps=10_000):
    """Each step samples new blocks, batches new graphs, and trains on both."""
    g = dgl.add_self_loop(dgl.rand_graph(2000, 20_000))
    g.ndata["x"], sampler = torch.rand(2000, 16), dgl.dataloading.NeighborSampler([5, 5])
    parts = [dgl.graph((s, d), num_nodes=n) for s, d, n in graphs.molecules(8)]
    sage, gat = nn.SAGEConv(16, 16, "pool"), nn.GATConv(16, 4, 4, attn_drop=0.1)
    optimizer = torch.optim.Adam([*sage.parameters(), *gat.parameters()])
    resident = []
    for step in range(1, steps + 1):
        first, last = sampler.sample_blocks(g, torch.randperm(2000)[:32])[2]
        batch = dgl.batch(parts)
        batch.ndata["h"] = gat(batch, torch.rand(batch.num_nodes(), 16))
        loss = gat(last, sage(first, first.srcdata["x"])).sum() + dgl.max_nodes(batch, "h").sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 1000 == 0:
            resident.append(memory_mib("VmRSS"))
    print("Resident MiB after each 1,000 steps:", *(f"{size:.1f}" for size in resident))
    return resident[-1] - resident[0] < 2


def main():
    checks = {check.__name__: check for check in (growth, offsets, leaks)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="*", default=list(checks), help=", ".join(checks))
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.checks) - set(checks):
        parser.error(f"no check is named {', '.join(unknown)}")
    torch.manual_seed(0)
    if args.job:
        with tempfile.TemporaryDirectory() as folder:
            return print(json.dumps(measured(job(args.job[0], int(args.job[1]), folder))))
    return [checks[name]() for name in args.checks].count(False) > 0


if __name__ == "__main__":
    sys.exit(main())
