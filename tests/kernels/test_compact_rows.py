"""Kernels read a large graph's rows as int32, without the edge ids that they do not need."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import dgl
from compact_cases import EDGES, NODES, communities, reorder_at_once
from edgewise._kernels import compact_rows, plan
from op_cases import CASES, Edges, make_inputs


@pytest.fixture
def g(monkeypatch):
    monkeypatch.setattr(compact_rows, "LEAST_EDGES", 0)
    return dgl.graph(communities(), num_nodes=NODES)


def structure_bytes(g):
    """Beyond the COO."""
    return g.memory_usage().total - 16 * EDGES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize("reorders", [False, True])
@settings(max_examples=3)
@given(data=st.data())
def test_results_are_those_of_the_full_formats(case, reorders, data):
    edges, call = Edges(*communities(), NODES, NODES), data.draw(case.calls)
    inputs = [t.requires_grad_() for t in make_inputs(call, edges, torch.float64)]

    def run(g):
        out = call.run(g, *inputs)
        out = out[0] if isinstance(out, tuple) else out
        return [out, *torch.autograd.grad(out, inputs, out.detach())]

    want = run(edges.graph(None))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compact_rows, "LEAST_EDGES", 0)
        patch.setattr(plan, "LEAST_SORTED_BYTES", 0)
        if reorders:
            reorder_at_once(patch)
        g, x = edges.graph(None), torch.ones(NODES, requires_grad=True)
        dgl.ops.copy_u_sum(g, x).sum().backward()  # leaves both formats without edge ids
        found = run(g)
        torch.testing.assert_close(found, want)
        torch.testing.assert_close(run(g), found, rtol=0, atol=0)


def test_edge_ids_are_added_when_an_op_reads_them(g):
    x, rows = torch.ones(NODES, 2), 4 * (NODES + 1)
    dgl.ops.copy_u_sum(g, x)
    assert structure_bytes(g) == rows + 4 * EDGES
    assert g.formats()["created"] == ["coo", "csc"]
    dgl.ops.u_mul_e_sum(g, x, torch.ones(EDGES, 1))
    dgl.ops.copy_u_sum(g, x)
    assert structure_bytes(g) == rows + 8 * EDGES


def test_the_full_format_takes_their_place(g):
    dgl.ops.copy_u_sum(g, torch.ones(NODES))
    assert g.in_degrees().equal(torch.bincount(g.edges()[1], minlength=NODES))
    indptr, indices, ids = g.adj_tensors("csc")
    assert indptr.dtype == indices.dtype == torch.int64
    assert indices.equal(g.edges()[0][ids])
    assert g.memory_usage().formats["csc"] == 8 * (NODES + 1 + 2 * EDGES)
    assert not g._graph.relation().compact


def test_rows_by_community_take_their_place_and_serve_the_reverse(g, monkeypatch):
    reorder_at_once(monkeypatch)
    x = torch.randn(NODES, 2, requires_grad=True)
    out = dgl.ops.copy_u_sum(g, x)
    assert structure_bytes(g) == 4 * (2 * NODES + 1 + EDGES)
    turned = dgl.reverse(g)
    with dgl.trace() as trace:
        (grad,) = torch.autograd.grad(dgl.ops.copy_u_sum(turned, x), x, x.detach())
    assert grad.equal(out)
    assert trace.records[-1].conversions == []


def test_edges_that_are_in_order_are_not_copied(g):
    src, dst = g.edges()
    g = dgl.graph((src, dst.sort().values), num_nodes=NODES)
    dgl.ops.copy_e_sum(g, torch.ones(EDGES))
    assert structure_bytes(g) == 8 * (NODES + 1)


def test_a_restricted_graph_keeps_nothing(g):
    g = g.formats("coo")
    dgl.ops.copy_u_sum(g, torch.ones(NODES))
    assert structure_bytes(g) == 0


def test_an_overwritten_id_does_not_wrap_into_range(g):
    g.edges()[0][0] = 2**32 + 1
    with pytest.raises(dgl.DGLError, match="out of range"):
        dgl.ops.copy_u_sum(g, torch.ones(NODES))


@pytest.mark.parametrize("with_weights", [False, True])
def test_a_graph_that_is_large_enough_by_itself(with_weights):
    generator = torch.Generator().manual_seed(0)
    src, dst = torch.randint(5000, (2, compact_rows.LEAST_EDGES + 1), generator=generator)
    g, x, w = dgl.graph((src, dst)), torch.arange(5000.0).double(), torch.arange(len(src)).double()
    found = dgl.ops.u_mul_e_sum(g, x, w) if with_weights else dgl.ops.copy_u_sum(g, x)
    assert found.equal(torch.zeros_like(x).index_add(0, dst, x[src] * (w if with_weights else 1)))
    assert g.memory_usage().formats["csc"] == 4 * (5001 + (1 + with_weights) * len(src))
