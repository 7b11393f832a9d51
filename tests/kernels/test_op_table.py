"""Every case of the op table, forward and backward, on every type, format and back end."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from op_cases import CASES, FLOATS, assert_near, edge_lists, make_inputs, random_edges

every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def compare(case, call, edges, g, dtype, seed=0):
    inputs = [t.to(g.device).requires_grad_() for t in make_inputs(call, edges, dtype, seed)]
    exact = [t.detach().cpu().double().requires_grad_() for t in inputs]
    got, want = as_tuple(call.run(g, *inputs)), as_tuple(call.reference(edges, *exact))
    for part, expected in zip(got, want, strict=True):
        assert_near(part.detach(), expected.detach(), dtype)
    if case.name in ("dot-max", "dot-min") and dtype.itemsize == 2:
        return  # Rounding the products makes ties, and so other winners, than the reference has.

    generator = torch.Generator().manual_seed(seed)
    upstream = [torch.randint(-8, 9, part.shape, generator=generator) / 8 for part in want]
    grads = torch.autograd.grad(got, inputs, [t.to(got[0]) for t in upstream])
    expected = torch.autograd.grad(
        want, exact, [t.double() for t in upstream], materialize_grads=True
    )
    for part, reference in zip(grads, expected, strict=True):
        assert_near(part, reference, dtype)


@every_case
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@settings(max_examples=10)
@given(data=st.data())
def test_matches_dense_torch(backend, case, dtype, data):
    edges = data.draw(edge_lists())
    layout = data.draw(st.sampled_from([None, "coo", "csr", "csc"]))
    g = edges.graph(layout, data.draw(st.sampled_from([torch.int64, torch.int32])), backend)
    compare(case, data.draw(case.calls), edges, g, dtype, data.draw(st.integers(0, 99)))
    if layout:
        assert g.formats() == {"created": [layout], "not created": []}


@every_case
@settings(max_examples=2)
@given(data=st.data())
def test_matches_dense_torch_with_hubs(backend, case, data):
    """Rows that span several of the CPU's windows and of a GPU's chunks, in either format."""
    call = data.draw(case.calls)
    for sizes in ((1500, 2), (2, 1500)):
        edges = random_edges(*sizes, 1500)
        compare(case, call, edges, edges.graph(None, device=backend), torch.float64)
