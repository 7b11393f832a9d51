"""Times single calls on large graphs that have no format yet, with their peak memory, beside DGL.

    python benchmarks/calls.py PEERS_DIR [CASE ...]

Times are the best CPU time of three calls on one thread. Exits 1 if DGL is faster or leaner.
"""

import argparse
import ctypes
import functools
import json
import sys
import time
from pathlib import Path

import graphs
import torch
from peer import answer_of, python_of
from workloads import memory_mib, restart_peak

import dgl

# Smaller differences in the peak come from the allocator.
SLACK_MIB = 2


@functools.cache
def arxiv_edges():
    return graphs.power_law("arxiv")


def arxiv():
    src, dst, n = arxiv_edges()
    return dgl.graph((src, dst), num_nodes=n)


def some_pairs():
    src, dst, _ = arxiv_edges()
    return src[::2500].clone(), dst[::2500].clone()


def star():
    """A million edges leave node 0, and as many enter it."""
    hub, leaves = torch.zeros(10**6, dtype=torch.int64), torch.arange(1, 10**6 + 1)
    g = dgl.graph((torch.cat([hub, leaves]), torch.cat([leaves, hub])))
    g.create_formats_()
    return g


@functools.cache
def large_batch():
    return dgl.batch([dgl.graph((s, d), num_nodes=n) for s, d, n in graphs.molecules(500)] * 40)


def typed_rows():
    return torch.rand(50_000, 32), torch.rand(100, 32, 32), torch.randint(100, (50_000,))


# name: (what makes its input anew, the call)
CASES = {
    "has_edges_between": (arxiv, lambda g: g.has_edges_between(*some_pairs())),
    "has_edges_between, reversed": (
        arxiv,
        lambda g: [dgl.reverse(g).has_edges_between(*some_pairs()) for _ in range(3)],
    ),
    "edge_ids": (arxiv, lambda g: g.edge_ids(*some_pairs())),
    "global_uniform_negative_sampling": (
        arxiv,
        lambda g: dgl.sampling.global_uniform_negative_sampling(g, 10_000),
    ),
    "subgraph with a hub": (star, lambda g: g.subgraph(torch.arange(10))),
    "rand_graph": (lambda: 10**6, lambda nodes: dgl.rand_graph(nodes, 2 * nodes)),
    "add_self_loop, batch": (large_batch, dgl.add_self_loop),
    "gather_mm": (typed_rows, lambda given: dgl.ops.gather_mm(*given[:2], idx_b=given[2])),
}


def measure(name):
    """(ms, MiB), each the least of three calls."""
    (make, call), runs = CASES[name], []
    for _ in range(3):
        given = make()
        ctypes.CDLL(None).malloc_trim(0)  # or freed memory would hide the peak
        resident, start = restart_peak(), time.process_time()
        call(given)
        runs.append(((time.process_time() - start) * 1e3, memory_mib("VmHWM") - resident))
    return [min(figures) for figures in zip(*runs, strict=True)]


def main():
    if sys.argv[1:2] == ["--here"]:
        return print(json.dumps([measure(name) for name in sys.argv[2:]]))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peers", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help="; ".join(CASES))
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no case is named {', '.join(unknown)}")
    sides = [
        answer_of(python, __file__, "--here", *args.cases, threads=1)
        for python in (sys.executable, python_of(args.peers))
    ]
    print("| Call | Edgewise ms | DGL ms | Edgewise MiB | DGL MiB |\n|---" + "|--:" * 4 + "|")
    missed = []
    for name, (ms, mib), (their_ms, their_mib) in zip(args.cases, *sides, strict=True):
        print(f"| {name} | {ms:.1f} | {their_ms:.1f} | {mib:.0f} | {their_mib:.0f} |")
        missed += [name] * (ms > their_ms or mib > their_mib + SLACK_MIB)
    if missed:
        print("\nMissed:", "; ".join(missed))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
