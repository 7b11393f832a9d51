import itertools
import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import dgl
from dgl import ops
from op_cases import CASES, make_inputs, random_edges

EDGES = random_edges(3000, 2000, 60000, skew=5)


def assert_same_for_any_thread_count(run, inputs):
    results = []
    for count in (1, 2, 5):
        torch.set_num_threads(count)
        out = run(EDGES.graph(None), *inputs)
        results.append([out, *torch.autograd.grad(out, inputs, out.detach())])
    torch.testing.assert_close(results[1:], results[:1] * 2, rtol=0, atol=0)


# The dense products are torch's, whose results may depend on its threads.
@pytest.mark.parametrize("case", [c for c in CASES if "_mm" not in c.name], ids=lambda c: c.name)
def test_results_do_not_depend_on_the_thread_count(case):
    call = case.small[-1]
    inputs = [t * (1 + torch.rand_like(t)) for t in make_inputs(call, EDGES, torch.float32)]
    assert_same_for_any_thread_count(call.run, [t.requires_grad_() for t in inputs])


def test_nor_do_wide_maxima():
    assert_same_for_any_thread_count(ops.copy_u_max, [torch.randn(3000, 100, requires_grad=True)])


@pytest.mark.parametrize("reducer", ["mean", "max"])
def test_nor_do_the_shared_columns_of_one_long_row(reducer):
    x = torch.randn(3000, 300, requires_grad=True)
    assert_same_for_any_thread_count(lambda g, x: ops.segment_reduce([5, 2990, 5], x, reducer), [x])


def test_kernels_run_in_a_forked_child_after_threaded_work():
    torch.set_num_threads(2)
    x = torch.ones(3000, 8)
    want = ops.copy_u_sum(EDGES.graph(None), x).tolist()
    context = multiprocessing.get_context("fork")
    agrees = context.Value("b", False)

    def compute():
        agrees.value = ops.copy_u_sum(EDGES.graph(None), x).tolist() == want

    child = context.Process(target=compute)
    child.start()
    child.join(30)
    child.kill()
    child.join()
    assert agrees.value, "the child hung, died or got another result"


def test_python_threads_share_a_graph_while_its_formats_are_made():
    x = torch.randn(3000, 8)
    want, g = ops.copy_u_mean(EDGES.graph(None), x), EDGES.graph(None)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: ops.copy_u_mean(g, x), range(8)))
    assert all(torch.equal(result, want) for result in results)


def long_sum():
    ids = torch.arange(2**22) % 512
    ops.copy_u_sum(dgl.graph((ids, ids)), torch.ones(512, 2**15))


def long_search():
    dgl.geometry.farthest_point_sampler(torch.rand(2, 2**18, 3), 2**17)


@pytest.mark.parametrize("call", [long_sum, long_search])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_signal_ends_a_long_call(threads, call):
    torch.set_num_threads(threads)
    rings = itertools.count(1)

    def ring(*_):
        # Signals that wait for the call to end reach Python as one.
        if next(rings) == 3:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert ops.copy_u_sum(dgl.graph(([0], [1])), torch.ones(2)).tolist() == [0, 1]
