"""Times Edgewise against cuSPARSE (torch.sparse) and PyG on one GPU, and judges the targets.

    python benchmarks/gpu.py [--device cuda:0] [--shrink N] [--only WORKLOAD] [GRAPH ...]

Exits 1 when a result differs from a peer's, and 3 when all are right but a target is missed or
could not be measured. The targets are for an H100.
"""

import argparse
import contextlib
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import gpu_training
import graphs
import torch
import torch_geometric.nn as pyg
from torch import Tensor

import edgewise
from edgewise import nn, ops

KERNELS = ("spmm", "weighted-spmm", "sddmm")
# For each layer, PyG's names for our parameters.
LAYERS = {
    "GATConv": {
        "fc.weight": "lin.weight",
        "attn_l": "att_src",
        "attn_r": "att_dst",
        "bias": "bias",
    },
    "GATv2Conv": {
        "fc_src.weight": "lin_l.weight",
        "fc_src.bias": "lin_l.bias",
        "fc_dst.weight": "lin_r.weight",
        "fc_dst.bias": "lin_r.bias",
        "attn": "att",
    },
}
WRONG, MISSED = 1, 3  # exit statuses; 2 is argparse's

WIDTHS = (32, 128, 256)
KERNEL_TARGET = 1.2  # least speed-up over cuSPARSE, in the geometric mean of graphs and widths
STEP_TARGET = 3.0  # least speed-up of a training step over PyG
MEMORY_TARGET = 0.25  # most peak memory of that step, relative to PyG's

Call = Callable[[], Any]


class WrongResult(Exception):
    """Our result differs from a peer's, so its speed means nothing."""


def compare(got: Tensor, expected: Tensor, what: str) -> None:
    """Raises `WrongResult`, with `what` as its subject, unless `got` is close to `expected`."""
    error = (got - expected).norm() / expected.norm()
    if not error <= 1e-4:
        raise WrongResult(f"{what} differs from the peer's result by {error:.1e} of its norm")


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

    def kernel(self, name: str, width: int) -> tuple[Call, Call, Call]:
        """Our call of the kernel `name` on features of `width`, cuSPARSE's and PyG's."""
        g, edges, conv = self.g, self.edge_index, pyg.SimpleConv()
        x = torch.randn(self.nodes, width, device=self.device)
        w = torch.randn(g.num_edges(), device=self.device)
        ones, weighted = self.csr(torch.ones_like(w)), self.csr(w)
        return {
            "spmm": (lambda: ops.copy_u_sum(g, x), lambda: ones @ x, lambda: conv(x, edges)),
            "weighted-spmm": (
                lambda: ops.u_mul_e_sum(g, x, w),
                lambda: weighted @ x,
                lambda: conv(x, edges, w),
            ),
            "sddmm": (
                lambda: ops.u_dot_v(g, x, x),
                lambda: torch.sparse.sampled_addmm(ones, x, x.T, beta=0).values(),
                lambda: (x[edges[0]] * x[edges[1]]).sum(1),
            ),
        }[name]

    def steps(self, layer: str) -> tuple[Call, Call]:
        """Our training step of a model with two of `layer`, and PyG's, from the same weights."""
        shapes = [(128, 16, 8), (128, 40, 1)]
        ours = [getattr(nn, layer)(*shape) for shape in shapes]
        theirs = [getattr(pyg, layer)(*shape, add_self_loops=False) for shape in shapes]
        for our, their in zip(ours, theirs, strict=True):
            for our_name, their_name in LAYERS[layer].items():
                their.get_parameter(their_name).data.copy_(our.get_parameter(our_name).data)
        x = torch.randn(self.nodes, 128, device=self.device)
        labels = torch.randint(40, (self.nodes,), device=self.device)

        def step(layers: list[Any], apply: Callable[[Any, Tensor], Tensor]) -> Call:
            optimizer = torch.optim.Adam(torch.nn.ModuleList(layers).to(self.device).parameters())

            def run() -> Tensor:
                optimizer.zero_grad()
                logits = apply(layers[1], apply(layers[0], x).relu())
                torch.nn.functional.cross_entropy(logits, labels).backward()
                optimizer.step()
                return logits.detach()

            return run

        return (
            step(ours, lambda conv, h: conv(self.g, h).flatten(1)),
            step(theirs, lambda conv, h: conv(h, self.edge_index)),
        )


def time_kernel(kernel: str, name: str, work: Workloads) -> Iterator[float]:
    """Prints a row for each width, and yields the speed-up over cuSPARSE.

    Args:
        kernel: One of `KERNELS`.
        name: The graph's name.
        work: The graph.
    """
    for width in WIDTHS:
        calls = work.kernel(kernel, width)
        got = calls[0]()[work.order, 0] if kernel == "sddmm" else calls[0]()
        compare(got, calls[1](), f"{kernel} on {name} at width {width}")
        ours, sparse, peer = (milliseconds(call, work.device) for call in calls)
        print(
            f"{kernel:14}{name:9}{width:4}  ours {ours:8.3f} ms  cuSPARSE {sparse:8.3f} "
            f"({sparse / ours:5.2f}x)  PyG {peer:8.3f} ({peer / ours:5.2f}x)"
        )
        yield sparse / ours


def time_step(layer: str, name: str, work: Workloads) -> tuple[float, float]:
    """Prints a row, and returns the speed-up and the memory relative to PyG.

    Args:
        layer: One of `LAYERS`.
        name: The graph's name.
        work: The graph.
    """
    steps = work.steps(layer)
    try:
        compare(steps[0](), steps[1](), f"{layer} on {name}")
    except torch.cuda.OutOfMemoryError:
        ours, peer = milliseconds(steps[0], work.device), math.inf
    else:
        ours, peer = (milliseconds(step, work.device) for step in steps)
    if math.inf in (ours, peer):
        print(f"{layer:14}{name:9}      ours {ours:8.3f} ms  PyG {peer:8.3f}: out of memory")
        return math.nan, math.nan
    our_peak, peer_peak = (peak_mib(step, work.device) for step in steps)
    print(
        f"{layer:14}{name:9}      ours {ours:8.3f} ms, {our_peak:6.0f} MiB  "
        f"PyG {peer:8.3f} ms, {peer_peak:6.0f} MiB"
    )
    return peer / ours, our_peak / peer_peak


def judge(what: str, ratio: float, target: float, at_most: bool = False) -> bool:
    met = ratio <= target if at_most else ratio >= target
    verdict = "met" if met else "not measured" if math.isnan(ratio) else "MISSED"
    print(f"{what:42}{ratio:6.2f}x  {'at most' if at_most else 'at least'} {target}x: {verdict}")
    return met


def time_contest(contest: gpu_training.Contest, name: str, device: torch.device) -> float:
    """Prints a row, and returns the speed-up over the peer."""
    peer = math.nan
    got = contest.ours()
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        if contest.peer is not None and got is not None and contest.computes_the_same:
            compare(got, contest.peer(), f"{contest.name} on {name}")
    ours = milliseconds(contest.ours, device)
    if contest.peer is not None:
        peer = milliseconds(contest.peer, device)
    print(f"{contest.name:18}{name:9}ours {ours:9.3f} ms  {contest.peer_name} {peer:9.3f} ms")
    return peer / ours if math.isfinite(peer) else math.nan


def meets_training_target(workload: str, works: dict[str, Workloads], shrink: int) -> bool:
    """Times a workload of gpu_training.py on the graph with the most nodes."""
    name, work = max(works.items(), key=lambda each: each[1].nodes)
    (contests, target), met = gpu_training.WORKLOADS[workload], True
    for contest in contests(work.g, shrink):
        speedup = time_contest(contest, name, work.device)
        if target is not None:
            met &= judge(f"{contest.name}: speed over PyG", speedup, target)
    return met


def meets_targets(workload: str, works: dict[str, Workloads], shrink: int) -> bool:
    """Times `workload` on the graphs in `works`, and prints the verdicts."""
    if workload in gpu_training.WORKLOADS:
        return meets_training_target(workload, works, shrink)
    if workload in KERNELS:
        ratios = [r for name, work in works.items() for r in time_kernel(workload, name, work)]
        mean = statistics.geometric_mean(ratios)
        return judge(f"{workload}: speed over cuSPARSE", mean, KERNEL_TARGET)
    met = []
    for name, work in works.items():
        what, (speedup, memory) = f"{workload} on {name}", time_step(workload, name, work)
        met.append(judge(f"{what}: speed over PyG", speedup, STEP_TARGET))
        met.append(judge(f"{what}: memory of PyG's", memory, MEMORY_TARGET, at_most=True))
    return all(met)


def main() -> int:
    """Runs what the command line asks for, and returns the exit status."""
    workloads = [*KERNELS, *LAYERS, *gpu_training.WORKLOADS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=list(graphs.SHAPES), metavar="GRAPH")
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    parser.add_argument("--shrink", type=int, default=1, help="divide the graphs' sizes by this")
    parser.add_argument("--only", choices=workloads, help="run this workload alone")
    args = parser.parse_args()
    if not set(args.graphs) <= set(graphs.SHAPES) or args.shrink < 1:
        parser.error(f"the graphs are {', '.join(graphs.SHAPES)}, and --shrink is at least 1")
    warnings.filterwarnings("ignore", "Sparse")
    warnings.simplefilter("error", edgewise.DGLWarning)  # such as that of the portable path
    torch.manual_seed(0)
    if args.device.type == "cuda":
        torch.cuda.set_device(args.device.index or 0)
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")

    for name in args.graphs:
        nodes, edges, *rest = graphs.SHAPES[name]
        graphs.SHAPES[name] = (nodes // args.shrink, edges // args.shrink, *rest)
    works = {name: Workloads(name, args.device) for name in args.graphs}

    wrong = missed = False
    for workload in [args.only] if args.only else workloads:
        try:
            missed |= not meets_targets(workload, works, args.shrink)
        except WrongResult as error:
            print(f"WRONG RESULT: {error}")
            wrong = True
    return WRONG if wrong else MISSED if missed else 0


if __name__ == "__main__":
    sys.exit(main())
