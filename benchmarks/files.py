"""Times save_graphs and load_graphs on Edgewise and on DGL, and prints a table of ratios.

    python benchmarks/files.py PEERS_DIR [--rounds N] [--cpu-time] [--folder DIR]

PEERS_DIR comes from make-peers. Each library loads the file that it saved, from the page cache, and
each figure is the best round. Exits 1 when Edgewise is the slower in any row.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import torch
from peer import answer_of, python_of

import dgl


def random_graph(nodes, edges, width):
    g = dgl.graph(tuple(torch.randint(nodes, (2, edges))), num_nodes=nodes)
    g.ndata["x"], g.edata["w"] = torch.rand(nodes, width), torch.rand(edges)
    return g


WORKLOADS = {
    "1M nodes, 10M edges": lambda: [random_graph(10**6, 10**7, 100)],
    "the same as CSC": lambda: [random_graph(10**6, 10**7, 100).formats("csc")],
    "100,000 graphs of 20 nodes": lambda: [random_graph(20, 40, 8) for _ in range(1000)] * 100,
}


def time_workload(graphs, path, rounds, clock):
    calls = {
        "save": lambda: dgl.save_graphs(path, graphs),
        "save over the last": lambda: dgl.save_graphs(path, graphs),
        "load": lambda: dgl.load_graphs(path),
    }
    if len(graphs) > 1:
        calls["load one"] = lambda: dgl.load_graphs(path, [len(graphs) // 2])
    times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            start = clock()
            result = call()
            times[name].append(1000 * (clock() - start))
            del result
        os.remove(path)
    return {name: min(each) for name, each in times.items()}


def time_this_library(options):
    torch.manual_seed(0)
    clock = time.process_time if options.cpu_time else time.perf_counter
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = os.path.join(folder, "graphs.bin")
        return {
            f"{workload}: {call}": ms
            for workload, make in WORKLOADS.items()
            for call, ms in time_workload(make(), path, options.rounds, clock).items()
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peers", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    parser.add_argument("--folder", help="where to write, by default the temporary folder")
    options = parser.parse_args()
    if "edgewise" not in dgl.__version__:
        print(json.dumps(time_this_library(options)))
        return 0
    theirs = answer_of(python_of(options.peers), __file__, *sys.argv[1:])
    ours = time_this_library(options)
    print("| Row | Edgewise, ms | DGL, ms | Speed-up |\n|---|---|---|---|")
    for row, ms in ours.items():
        missed = ", **missed**" if ms > theirs[row] else ""
        print(f"| {row} | {ms:.4g} | {theirs[row]:.4g} | {theirs[row] / ms:.2f}{missed} |")
    return int(any(ms > theirs[row] for row, ms in ours.items()))


if __name__ == "__main__":
    sys.exit(main())
