"""What must hold for every layer of conv_cases.py."""

import pickle

import pytest
import torch
from torch.testing import assert_close as close
from torch.utils._pytree import tree_leaves

import dgl
from conv_cases import CASES, KINDS, inputs

every_case = pytest.mark.parametrize("name", CASES)


def two_derivatives(out, leaves):
    found = [out]
    for _ in range(2):
        loss = sum(part.sin().sum() for part in (*tree_leaves(found[-1]), *leaves))
        found.append(torch.autograd.grad(loss, leaves, create_graph=True))
    return found


@every_case
def test_matches_its_formula_to_the_second_derivative(name):
    case = CASES[name]
    layer = case.randomised()
    for kind in KINDS:
        s = inputs(kind)
        if kind == "block" and not case.blocks:
            with pytest.raises(dgl.DGLError, match=r"same nodes|shape"):
                case.run(layer, s)
            continue
        leaves = [*s.leaves, *(p for p in layer.parameters() if p.requires_grad)]
        got, want = (two_derivatives(f(layer, s), leaves) for f in (case.run, case.reference))
        close(got, want, atol=1e-6, rtol=1e-6, msg=lambda text, kind=kind: f"{kind}: {text}")
        assert not (s.g.srcdata or s.g.dstdata or s.g.edata)


@every_case
def test_autocast_tracks_float32(name):
    case, s = CASES[name], inputs("graph", torch.float32)
    layer = case.randomised().float()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        got = tree_leaves(case.run(layer, s))
    sum(part.sum() for part in got).backward()
    close(got, tree_leaves(case.run(layer, s)), atol=0.15, rtol=0.05, check_dtype=False)
    assert all(p.grad.isfinite().all() for p in layer.parameters() if p.grad is not None)


@every_case
def test_a_pickled_copy_runs(name):
    case, s = CASES[name], inputs("graph")
    layer = case.randomised()
    close(case.run(pickle.loads(pickle.dumps(layer)), s), case.run(layer, s))


@every_case
def test_a_row_too_many_is_refused_by_name(name):
    case, s = CASES[name], inputs("graph")
    layer = case.randomised()
    for argument in set(case.arguments.split()) - {"g", "adj", "none", "peak", "x0"}:
        right = getattr(s, argument)
        setattr(s, argument, torch.cat([right, right[:1]]))
        with pytest.raises(dgl.DGLError, match=r"(Conv|Tower|Norm): "):
            case.run(layer, s)
        setattr(s, argument, right)
