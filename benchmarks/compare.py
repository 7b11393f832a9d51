"""Runs the workloads on Edgewise, DGL and PyG in turn, and prints tables in Markdown.

    python benchmarks/compare.py PEERS_DIR [--rounds N] [--plot FILE] [ROW ...]

PEERS_DIR comes from make-peers. Each side's figure is its best round, since noise only adds time.
The training rows also run PyG under torch.compile, which needs a C++ compiler. The MovieLens row
runs if EDGEWISE_TEST_DATA names the folder that holds ml-latest-small.

After the tables comes a list of what missed its target or differs from DGL's result, and the exit
status is then 1.
"""

import argparse
import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from peer import answer_of, python_of

# row: (least speed-up over the faster peer, most peak memory relative to the leaner peer)
TARGETS = {
    "sum:arxiv": (1.5, None),
    "sum:reddit": (1.2, None),
    "sum:products": (1.5, None),
    "sum_f64:arxiv": (3, None),
    "sum_bf16:arxiv": (2.5, None),
    "weighted:arxiv": (3, None),
    "max:arxiv": (2, None),
    "dot:arxiv": (2.5, None),
    "softmax:arxiv": (3, None),
    "build:products": (2.5, None),
    "sample:products": (4, None),
    "batch:molecules": (2, None),
    "update:molecules": (2, None),
    "gcn:arxiv": (2, 1),
    "gat:arxiv": (5, 0.8),
    "gatv2:arxiv": (8, 0.2),
    "epoch:products": (1.5, None),
    "gin:molecules": (1.6, None),
    "gin_wide:molecules": (1.6, None),
    "sage_wide:reddit": (2, None),
    "gat_sampled:products": (None, None),
    "infer:arxiv": (None, None),
    "links:arxiv": (2.5, None),
    "sage:movielens": (2, None),
    "relations:typed": (3.5, 0.6),
    "dense:arxiv": (None, None),  # a control: the environments' torch builds differ
}
WITHOUT_PYG = {
    "epoch:products",
    "gin:molecules",
    "gin_wide:molecules",
    "sage_wide:reddit",
    "gat_sampled:products",
    "infer:arxiv",
    "links:arxiv",
    "relations:typed",
}
WITH_COMPILED_PYG = {"gcn:arxiv", "gat:arxiv", "gatv2:arxiv"}
# A row that peaks higher than the leaner peer by this factor, and by more than the noise of the
# allocator, must save this share of its time by what it keeps.
MOST_MEMORY, NOISE_MIB, LEAST_SAVING = 1.25, 4, 0.25


@dataclass
class Row:
    name: str
    ours: dict
    peers: list  # DGL, then PyG and compiled PyG where they take part
    unkept: dict | None = None  # ours, on a graph that may keep no format but COO, and no plan

    @property
    def speedup(self):
        return min(peer["ms"] for peer in self.peers) / self.ours["ms"]

    @property
    def leanest_mib(self):
        return max(min(peer["peak_mib"] for peer in self.peers), 1)

    @property
    def memory(self):
        return self.ours["peak_mib"] / self.leanest_mib

    @property
    def has_excess(self):
        return self.memory > MOST_MEMORY and self.ours["peak_mib"] > self.leanest_mib + NOISE_MIB

    @property
    def saving(self):
        return 1 - self.ours["ms"] / self.unkept["ms"]

    @property
    def misses(self):
        least, most = TARGETS[self.name]
        checksum = self.peers[0]["checksum"]
        found = {
            f"speed-up under {least}": least and self.speedup < least,
            f"memory over {most}": most and self.memory > most,
            "memory that saves too little time": self.unkept and self.saving < LEAST_SAVING,
            "another result": checksum
            and not math.isclose(self.ours["checksum"], checksum, rel_tol=1e-3),
        }
        return [what for what, missed in found.items() if missed]

    def cells(self):
        times = [rounded(side["ms"]) for side in (self.ours, *self.peers)]
        first = " / ".join(rounded(side["first_ms"]) for side in (self.ours, self.peers[0]))
        absent = [""] * (4 - len(times))
        return [self.name, *times, *absent, f"{self.speedup:.1f}", f"{self.memory:.2f}", first]


def rounded(ms):
    return f"{ms:.0f}" if ms >= 100 else f"{ms:.3g}"


def print_head(*names):
    print_cells(names)
    print("|---" + "|--:" * (len(names) - 1) + "|")


def print_cells(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def measure(python, library, name):
    return answer_of(python, Path(__file__).with_name("workloads.py"), library, name)


def run_row(name, peers, rounds):
    libraries = ["dgl"] if name in WITHOUT_PYG else ["dgl", "pyg"]
    sides = [(sys.executable, "edgewise"), *((python_of(peers, peer), peer) for peer in libraries)]
    if name in WITH_COMPILED_PYG:
        sides.append((python_of(peers, "pyg"), "pyg-compiled"))
    runs = [[measure(*side, name) for side in sides] for _ in range(rounds)]
    ours, *others = (min(side, key=lambda run: run["ms"]) for side in zip(*runs, strict=True))
    row = Row(name, ours, others)
    if row.has_excess:
        row.unkept = measure(sys.executable, "edgewise-unkept", name)
    return row


def print_floors(rows):
    if rows := [row for row in rows if "floor_ms" in row.ours]:
        print()
        print_head("Row", "Kernel ms", "Floor ms", "Ratio")
        for row in rows:
            kernel, floor = row.ours["kernel_ms"], row.ours["floor_ms"]
            print_cells([row.name, rounded(kernel), rounded(floor), f"{kernel / floor:.2f}"])


def print_excesses(rows):
    if rows := [row for row in rows if row.unkept]:
        print()
        print_head("Row", "Edgewise MiB", "Leanest peer MiB", "ms with nothing kept", "Time saved")
        for row in rows:
            sizes = f"{row.ours['peak_mib']:.0f}", f"{row.leanest_mib:.0f}"
            print_cells([row.name, *sizes, rounded(row.unkept["ms"]), f"{row.saving:.0%}"])


def plot(rows, path):
    from matplotlib.figure import Figure

    rows = [row for row in reversed(rows) if TARGETS[row.name][0]]
    figure = Figure(figsize=(7, 0.28 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([row.name for row in rows], [row.speedup for row in rows], color="#7fb0dd")
    axes.bar_label(bars, fmt="%.1f", label_type="center")
    axes.axvline(1, color="grey", linewidth=0.8, zorder=0)
    axes.set_xlabel("speed-up over the fastest of DGL, PyG and compiled PyG")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    has_data = "EDGEWISE_TEST_DATA" in os.environ
    parser.add_argument("peers", type=Path)
    parser.add_argument(
        "rows", nargs="*", default=[name for name in TARGETS if has_data or "movie" not in name]
    )
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--plot", type=Path, help="a picture to write; needs matplotlib")
    args = parser.parse_intermixed_args()
    if unknown := set(args.rows) - set(TARGETS):
        parser.error(f"no row is named {', '.join(unknown)}; the rows are {', '.join(TARGETS)}")
    times = ["Edgewise ms", "DGL ms", "PyG ms", "Compiled PyG ms"]
    print_head("Row", *times, "Speed-up", "Memory", "First call, ours / DGL")
    rows = []
    for name in args.rows:
        rows.append(run_row(name, args.peers, args.rounds))
        print_cells(rows[-1].cells())
    print_floors(rows)
    print_excesses(rows)
    if args.plot:
        plot(rows, args.plot)
    misses = [f"Missed: {row.name}, {what}" for row in rows for what in row.misses]
    print("", *misses, sep="\n")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
