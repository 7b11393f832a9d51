"""A checkpoint that is not reentrant fuses, and saves the same tensors each time that it runs."""

import gc
import weakref
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import dgl
import dgl.function as fn
import edgewise
from fusion_cases import (
    EDGES,
    FUSES_IN_CHECKPOINTS,
    NODES,
    assert_same_unfused,
    drawn,
    outcomes,
    small_graph,
    unfused,
    with_derivatives,
)

pytestmark = pytest.mark.usefixtures("fuses_everything")
recomputed = partial(checkpoint, use_reentrant=False)


class Marked(torch.Tensor):
    pass


def layer(g, x, e, weight):
    def message(edges):
        joined = torch.cat([edges.src["x"], edges.dst["x"], edges.data["e"]], 1)
        return {"e": F.silu(F.linear(joined, weight)), "m": edges.src["x"] * edges.dst["x"]}

    with g.local_scope():
        g.ndata["x"], g.edata["e"] = x, e
        g.apply_edges(message)
        g.update_all(fn.copy_e("m", "m"), lambda nodes: {"y": nodes.mailbox["m"].mean(1).tanh()})
        return g.ndata["y"], g.edata["e"], g.edata["m"]


def inputs():
    return drawn(NODES, 4), drawn(EDGES, 4), drawn(4, 12)


def in_a_row(g, x, e, weight):
    """Each value enters the next checkpoint deferred, and is stored before backward."""
    x, e, m = layer(g, x, e, weight)
    x, later, _ = recomputed(lambda *given: layer(g, given[0], given[1] * m, weight), x, e)
    x, last, _ = recomputed(layer, g, x, later, weight)
    return x, last, m.cumsum(0), e.cumsum(0)


def nested(g, x, e, weight):
    def outer(x):
        x, inner, m = recomputed(layer, g, x, e, weight)
        return layer(g, x, inner * m, weight)

    return recomputed(outer, x)


def with_forces(g, x, e, weight):
    def forces(x):
        energy = sum(each.sum() for each in layer(g, x, e, weight))
        return torch.autograd.grad(energy, x, create_graph=True)

    return recomputed(forces, x)


def with_ids(g, x, e, weight):
    class Net(torch.nn.Module):
        def forward(self):
            outer, y = g.edges()[0], layer(g, x, e, weight)[0]
            return recomputed(lambda src: y[src].sin() * y[g.edges()[1]], outer)

    return [Net()()]


@pytest.mark.parametrize("model", [in_a_row, nested, with_forces, with_ids])
def test_values_cross_its_borders(model):
    def program():
        given = inputs()
        return with_derivatives(model(small_graph(), *given), given)

    assert_same_unfused(program)


def counted(loss):
    with FlopCounterMode(display=False):
        loss.backward()


def switched_off(loss):
    with unfused():
        loss.backward()


@pytest.mark.parametrize(
    "backward", [counted, switched_off, lambda loss: loss.as_subclass(Marked).backward()]
)
def test_backward_may_run_in_another_state_than_forward(backward):
    found, expected = inputs(), inputs()
    with edgewise.trace() as trace:
        outputs = recomputed(layer, small_graph(), *found)
    assert ("fused" in outcomes(trace)) == FUSES_IN_CHECKPOINTS
    backward(sum(each.sum() for each in outputs))
    with unfused():
        sum(each.sum() for each in layer(small_graph(), *expected)).backward()
    torch.testing.assert_close([x.grad for x in found], [x.grad for x in expected])


@pytest.mark.parametrize("state", [unfused, partial(FlopCounterMode, display=False)])
def test_what_did_not_fuse_in_forward_does_not_in_backward(state):
    with state():
        outputs = recomputed(layer, small_graph(), *inputs())
    with edgewise.trace() as trace:
        outputs[0].sum().backward()
    assert not trace.fusion


def test_it_keeps_no_copies_and_stores_no_messages():
    g, held = small_graph(), []

    def convolve(x):
        g.ndata["x"] = x
        g.apply_edges(lambda edges: {"m": edges.src["x"].tanh() * edges.dst["x"]})
        messages = g.edata.pop("m")
        held.extend(map(weakref.ref, messages.expression.leaves if FUSES_IN_CHECKPOINTS else []))
        return dgl.ops.copy_e_sum(g, messages)

    gc.disable()
    try:
        with edgewise.trace() as trace:
            result = recomputed(convolve, drawn(NODES, 4))
            assert all(each() is None for each in held)
            result.sum().backward()
    finally:
        gc.enable()
    assert "stored" not in outcomes(trace)


def test_other_hooks_see_the_usual_tensors():
    def program():
        shapes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: shapes.append(t.shape), id):
            layer(small_graph(), *inputs())
        return shapes

    assert not assert_same_unfused(program).fusion
