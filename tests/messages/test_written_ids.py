"""A write to a graph's ids reaches neither a deferred value nor its backward pass."""

import pytest
import torch

import dgl
import dgl.function as fn
import edgewise
from fusion_cases import NODES, assert_same_unfused, drawn, small_graph, with_derivatives

pytestmark = pytest.mark.usefixtures("fuses_everything")

WRITES = {
    "method": lambda ids: ids.zero_(),
    "operator": lambda ids: ids.__imod__(2),
    "out": lambda ids: torch.clamp(ids, max=1, out=ids),
    "view": lambda ids: ids[::2].fill_(1),
    "data": lambda ids: ids.data.copy_(ids.flip(0)),
    "numpy": lambda ids: ids.numpy().sort(),
}


class Calling(torch.nn.Module):
    def forward(self, function):
        return function()


def values_on(g, x):
    """One of each kind of work that reads the ids later."""
    src, dst = Calling()(lambda: g.edges())
    g.ndata["x"] = x
    g.apply_edges(fn.u_mul_v("x", "x", "builtin"))
    g.apply_edges(lambda edges: {"tiles": (edges.src["x"] - edges.dst["x"]).sin()})
    g.update_all(lambda edges: {"m": edges.src["x"] * edges.dst["x"]}, fn.sum("m", "sum"))
    g.update_all(lambda edges: {"m": edges.src["x"].cumsum(0)}, fn.mean("m", "stored"))
    g.update_all(fn.copy_u("x", "m"), lambda nodes: {"box": nodes.mailbox["m"].softmax(1).amax(1)})
    return [x[src] * x[dst], *g.edata.values(), *g.ndata.values()]


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("is_in_module", [False, True])
def test_earlier_values_and_their_gradients_stay(write, is_in_module):
    g, x = small_graph(), drawn(NODES, 4)
    found = values_on(g, x)
    for ids in Calling()(lambda: g.edges()) if is_in_module else g.edges():
        write(ids)
    expected = values_on(small_graph(), x)
    torch.testing.assert_close(with_derivatives(found, [x]), with_derivatives(expected, [x]))


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_so_they_do_on_a_compressed_graph(layout):
    def made():
        indptr, indices, _ = small_graph().adj_tensors(layout)
        return dgl.graph((layout, (indptr, indices, [])), num_nodes=NODES)

    g, x = made(), drawn(NODES, 4)
    found = values_on(g, x)
    for name in ("coo", "csr", "csc"):
        g.adj_tensors(name)[1].zero_()
    expected = values_on(made(), x)
    torch.testing.assert_close(with_derivatives(found, [x]), with_derivatives(expected, [x]))


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("end", [0, 1])
def test_later_values_see_the_new_ids(write, end):
    def program():
        g = small_graph()
        g.ndata["x"] = drawn(NODES, 4).detach()
        g.apply_edges(lambda edges: {"old": edges.src["x"] * edges.dst["x"]})
        write(g.edges()[end])
        g.apply_edges(lambda edges: {"new": edges.src["x"] * edges.dst["x"] + edges.data["old"]})
        return dgl.ops.copy_e_sum(g, g.edata["old"]), g.edata["new"]

    assert_same_unfused(program)


def test_the_copy_is_made_once_and_accounted_for():
    g, x = small_graph(), drawn(NODES, 4)
    values_on(g, x)
    before = g.memory_usage().plans["copy for fusion"]
    with edgewise.trace() as trace:
        values_on(g, x)
    assert before == g.memory_usage().plans["copy for fusion"] and "->" not in repr(trace)
