"""Times Edgewise against cuSPARSE (torch.sparse) and PyG on one GPU, and judges the targets.

    python benchmarks/gpu.py [--device cuda:0] [--shrink N] [GRAPH ...]

Exits 1 when a result differs from a peer's or a target is missed. The targets are for an H100.
"""

import argparse
import math
import statistics
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import graphs
import torch
import torch_geometric.nn as pyg
from torch import Tensor

import edgewise
from edgewise import nn, ops

WIDTHS = (32, 128, 256)
KERNEL_TARGET = 1.2  # least speed-up over cuSPARSE, in the geometric mean of graphs and widths
STEP_TARGET = 3.0  # least speed-up of a training step over PyG
MEMORY_TARGET = 0.25  # most peak memory of that step, relative to PyG's

Call = Callable[[], Any]


def milliseconds(call: Call, device: torch.device) -> float:
    """The median over three rounds of about 50 ms, or infinity if memory runs out."""

    def timed(repeats: int) -> float:
        wait = getattr(torch, device.type).synchronize
        wait()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        wait()
        return (time.perf_counter() - start) * 1e3 / repeats

    try:
        timed(1)
        repeats = math.ceil(50 / timed(1))
        return statistics.median(timed(repeats) for _ in range(3))
    except torch.cuda.OutOfMemoryError:
        return math.inf


def peak_mib(call: Call, device: torch.device) -> float:
    """How far the call raises the memory in use. Only a GPU's allocator can tell."""
    if device.type != "cuda":
        return math.nan
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return (torch.cuda.max_memory_allocated() - before) / 2**20


class Workloads:
    """One graph, in the form that each library takes."""

    def __init__(self, name: str, device: torch.device) -> None:
        src, dst, self.nodes = graphs.power_law(name)
        self.device = device
        self.edge_index = torch.stack([src, dst]).to(device)
        src, dst = self.edge_index
        self.g = edgewise.graph((src, dst), num_nodes=self.nodes)
        self.g.create_formats_()
        # cuSPARSE at its best: 32-bit ids, sorted columns, and edge values in the rows' order.
        self.order = (dst * self.nodes + src).argsort()
        self.indptr = self.g.adj_tensors("csc")[0].int()
        self.indices = src[self.order].int()

    def csr(self, values: Tensor) -> Tensor:
        size = (self.nodes, self.nodes)
        return torch.sparse_csr_tensor(self.indptr, self.indices, values[self.order], size)

    def kernels(self, width: int) -> Iterator[tuple[str, Call, Call, Call]]:
        """Each kernel's name, with our call, cuSPARSE's and PyG's."""
        g, edges, conv = self.g, self.edge_index, pyg.SimpleConv()
        x = torch.randn(self.nodes, width, device=self.device)
        w = torch.randn(g.num_edges(), device=self.device)
        ones, weighted = self.csr(torch.ones_like(w)), self.csr(w)
        yield "spmm", lambda: ops.copy_u_sum(g, x), lambda: ones @ x, lambda: conv(x, edges)
        yield (
            "weighted spmm",
            lambda: ops.u_mul_e_sum(g, x, w),
            lambda: weighted @ x,
            lambda: conv(x, edges, w),
        )
        yield (
            "sddmm",
            lambda: ops.u_dot_v(g, x, x),
            lambda: torch.sparse.sampled_addmm(ones, x, x.T, beta=0).values(),
            lambda: (x[edges[0]] * x[edges[1]]).sum(1),
        )

    def steps(self, layer: str) -> tuple[Call, Call]:
        """Our training step of a two-layer model, and PyG's."""
        shapes = [(128, 16, 8), (128, 40, 1)]
        ours = [getattr(nn, layer)(*shape) for shape in shapes]
        theirs = [getattr(pyg, layer)(*shape, add_self_loops=False) for shape in shapes]
        return (
            self.step(ours, lambda conv, h: conv(self.g, h).flatten(1)),
            self.step(theirs, lambda conv, h: conv(h, self.edge_index)),
        )

    def step(self, layers: list[Any], apply: Callable[[Any, Tensor], Tensor]) -> Call:
        optimizer = torch.optim.Adam(torch.nn.ModuleList(layers).to(self.device).parameters())
        x = torch.randn(self.nodes, 128, device=self.device)
        labels = torch.randint(40, (self.nodes,), device=self.device)

        def run() -> None:
            optimizer.zero_grad()
            logits = apply(layers[1], apply(layers[0], x).relu())
            torch.nn.functional.cross_entropy(logits, labels).backward()
            optimizer.step()

        return run


def time_kernels(name: str, work: Workloads) -> Iterator[tuple[str, float]]:
    """Prints a row for each kernel and width, and yields its speed-up over cuSPARSE."""
    for width in WIDTHS:
        for kernel, *calls in work.kernels(width):
            got, expected = calls[0](), calls[1]()
            got = got[work.order, 0] if kernel == "sddmm" else got
            if not (got - expected).norm() <= 1e-4 * expected.norm():
                sys.exit(f"{kernel} on {name} at width {width} differs from torch.sparse.")
            ours, sparse, peer = (milliseconds(call, work.device) for call in calls)
            print(
                f"{kernel:14}{name:9}{width:4}  ours {ours:8.3f} ms  cuSPARSE {sparse:8.3f} "
                f"({sparse / ours:5.2f}x)  PyG {peer:8.3f} ({peer / ours:5.2f}x)"
            )
            yield kernel, sparse / ours


def time_steps(name: str, work: Workloads) -> Iterator[tuple[str, float, float]]:
    """Prints a row for each layer, and yields its speed-up and its memory relative to PyG."""
    for layer in ("GATConv", "GATv2Conv"):
        steps = work.steps(layer)
        ours, peer = (milliseconds(step, work.device) for step in steps)
        if math.inf in (ours, peer):
            print(f"{layer:14}{name:9}      ours {ours:8.3f} ms  PyG {peer:8.3f}: out of memory")
            yield layer, math.nan, math.nan
            continue
        our_peak, peer_peak = (peak_mib(step, work.device) for step in steps)
        print(
            f"{layer:14}{name:9}      ours {ours:8.3f} ms, {our_peak:6.0f} MiB  "
            f"PyG {peer:8.3f} ms, {peer_peak:6.0f} MiB"
        )
        yield layer, peer / ours, our_peak / peer_peak


def judge(what: str, ratio: float, target: float, at_most: bool = False) -> bool:
    met = ratio <= target if at_most else ratio >= target
    verdict = "met" if met else "not measured" if math.isnan(ratio) else "MISSED"
    print(f"{what:42}{ratio:6.2f}x  {'at most' if at_most else 'at least'} {target}x: {verdict}")
    return met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=list(graphs.SHAPES), metavar="GRAPH")
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    parser.add_argument("--shrink", type=int, default=1, help="divide the graphs' sizes by this")
    args = parser.parse_args()
    if not set(args.graphs) <= set(graphs.SHAPES) or args.shrink < 1:
        parser.error(f"the graphs are {', '.join(graphs.SHAPES)}, and --shrink is at least 1")
    warnings.filterwarnings("ignore", "Sparse")
    warnings.simplefilter("error", edgewise.DGLWarning)  # such as that of the portable path
    torch.manual_seed(0)
    if args.device.type == "cuda":
        torch.cuda.set_device(args.device.index or 0)
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")

    speedups, steps = defaultdict(list), []
    for name in args.graphs:
        nodes, edges, *rest = graphs.SHAPES[name]
        graphs.SHAPES[name] = (nodes // args.shrink, edges // args.shrink, *rest)
        work = Workloads(name, args.device)
        for kernel, speedup in time_kernels(name, work):
            speedups[kernel].append(speedup)
        steps += [(f"{layer} on {name}", *ratios) for layer, *ratios in time_steps(name, work)]

    print()
    met = [
        judge(f"{kernel}: speed over cuSPARSE", statistics.geometric_mean(ratios), KERNEL_TARGET)
        for kernel, ratios in speedups.items()
    ]
    for what, speedup, memory in steps:
        met.append(judge(f"{what}: speed over PyG", speedup, STEP_TARGET))
        met.append(judge(f"{what}: memory of PyG's", memory, MEMORY_TARGET, at_most=True))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
