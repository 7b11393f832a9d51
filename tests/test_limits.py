"""What docs/limits.md promises. benchmarks/scale.py has the checks that need large inputs."""

import gc
import resource
import subprocess
import sys
import threading

import pytest
import torch

import dgl
from dgl import ops
from edgewise._kernels.backend import core

HUGE = 2**40


def ring():
    return dgl.graph(([0, 1, 2], [1, 2, 0]))


def wide(rows):
    return torch.ones(1, 1).expand(rows, HUGE)


IMPOSSIBLE = {
    "formats": lambda: dgl.graph(([0], [HUGE])).create_formats_(),
    "sum": lambda: ops.copy_e_sum(dgl.graph(([0], [HUGE])), torch.ones(1)),
    "features": lambda: ops.copy_u_sum(ring(), wide(3)),
    "rand_graph": lambda: dgl.rand_graph(HUGE // 2**10, HUGE),
    "fan-out": lambda: dgl.sampling.sample_neighbors(ring(), [0], HUGE, replace=True),
    "walk": lambda: dgl.sampling.random_walk(ring(), [0], length=HUGE),
    "node2vec": lambda: dgl.sampling.node2vec_random_walk(ring(), [0], 1, 1, HUGE),
    "line_graph": lambda: dgl.line_graph(dgl.graph((torch.zeros(2**20).long(),) * 2)),
    "shortest_dist": lambda: dgl.shortest_dist(dgl.graph(([0], [2**20]))),
    "knn_graph": lambda: dgl.knn_graph(torch.rand(2**20, 1), 2**19, algorithm="kd-tree"),
    "bfs": lambda: dgl.bfs_nodes_generator(dgl.graph(([0], [HUGE])), 0),
    "to_simple": lambda: dgl.graph(([0], [HUGE])).add_self_loop().to_simple(),
    "sparse": lambda: dgl.sparse.identity((HUGE, HUGE)),
}


def test_impossible_sizes_are_refused_under_a_memory_cap():
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.split() == list(IMPOSSIBLE)


def refuse_all_under_a_cap():
    torch.set_num_threads(1)  # Each thread's stack and heap would count.
    with open("/proc/self/statm") as sizes:
        cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2**30
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for name, call in IMPOSSIBLE.items():
        with pytest.raises((dgl.DGLError, MemoryError, RuntimeError), match=r"memory|allocate"):
            call()
        assert ops.copy_u_sum(ring(), torch.ones(3)).tolist() == [1, 1, 1]
        print(name)


def test_a_kernel_lets_other_python_threads_run(monkeypatch):
    ids = torch.arange(2**20) % 512
    g, x = dgl.graph((ids, ids)), torch.ones(512, 2**11)
    spmm, entered, order = core.spmm, threading.Event(), []

    def announced(*arguments):
        entered.set()
        spmm(*arguments)
        order.append("kernel")

    monkeypatch.setattr(core, "spmm", announced)
    other = threading.Thread(target=lambda: entered.wait(60) and order.append("other"))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)  # so that only a release lets the other thread in
    try:
        ops.copy_u_sum(g, x)
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert order == ["other", "kernel"]


def test_training_steps_leave_no_tensors_or_graphs_behind():
    g, layer = dgl.add_self_loop(dgl.rand_graph(50, 200)), dgl.nn.GATConv(4, 2, 2)
    g.ndata["x"], sampler = torch.rand(50, 4), dgl.dataloading.NeighborSampler([3])

    def objects_after(steps):
        for _ in range(steps):
            (block,) = sampler.sample_blocks(g, torch.arange(8))[2]
            layer(block, block.srcdata["x"]).sum().backward()
        return len(gc.get_objects())

    gc.disable()  # Features in a cycle would linger, and fill a GPU.
    try:
        before = objects_after(20)
        assert objects_after(200) - before < 100
    finally:
        gc.enable()


if __name__ == "__main__":
    refuse_all_under_a_cap()
