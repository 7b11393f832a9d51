"""What the op table leaves out: dropout, extreme scores, shared inputs and memory."""

import pytest
import torch
from torch.testing import assert_close as close
from torch.utils._pytree import tree_leaves

import dgl
from dgl import ops
from edgewise._kernels.backend import portable_only
from op_cases import assert_near, attention_call, make_inputs, random_edges

every_score = pytest.mark.parametrize("score", ["additive", "gatv2", "dot"])


def arguments(edges, score, heads, device, dtype=torch.float64):
    values = make_inputs(attention_call(score, heads, 3, 5, False), edges, dtype)
    names = ["query", "key", "value", "vector"]
    return {name: t.to(device).requires_grad_() for name, t in zip(names, values, strict=False)}


@every_score
def test_dropout_uses_one_mask_in_every_pass_and_back_end(backend, score):
    edges = random_edges(9, 7, 60)
    g, given = edges.graph(None, device=backend), arguments(edges, score, 18, backend)

    def run(create_graph=False):
        torch.manual_seed(1)
        out, weights = ops.attention(g, **given, score=score, dropout=0.4, get_attention=True)
        close(out, ops.u_mul_e_sum(g, given["value"], weights))
        return weights, torch.autograd.grad(
            out.sin().sum(), list(given.values()), create_graph=create_graph
        )

    fused = run()
    close(fused, run(create_graph=True))
    with portable_only():
        close(fused, run())


def test_dropout_drops_its_share_independently_and_rescales():
    edges = random_edges(50, 50, 20000)
    g, given = edges.graph(), arguments(edges, "dot", 4, "cpu")

    def weights(dropout):
        return ops.attention(g, **given, dropout=dropout, get_attention=True)[1].detach()[..., 0]

    first, second = weights(0.25), weights(0.25)
    kept = torch.cat([first, second, first.roll(1, 0)], 1).ne(0).double()
    close(kept.mean(0), torch.full((12,), 0.75).double(), rtol=0, atol=0.015)
    close(kept.T.corrcoef(), torch.eye(12).double(), rtol=0, atol=0.03)
    close(first, weights(0) * first.ne(0) / 0.75)
    assert weights(1).eq(0).all()


@every_score
def test_huge_scores_stay_finite(backend, score):
    edges = random_edges(9, 7, 60)
    given = arguments(edges, score, 2, backend, torch.float32)
    huge = {**given, "key": given["key"] * 3.3e12, "query": given["query"] * 1.7e12}
    out, weights = ops.attention(
        edges.graph(None, device=backend), **huge, score=score, get_attention=True
    )
    close(weights.sum(0).cpu(), torch.full((2, 1), float(len(edges.dst.unique()))))
    (grad,) = torch.autograd.grad(out.sum(), given["value"])
    close(grad.sum(), weights.sum() * 5)


def test_masked_sources_get_no_weight(g):
    key = torch.tensor([-torch.inf, 0.0, 0.0, 0.0], device=g.device).view(4, 1, 1)
    value = torch.arange(4.0, device=g.device).view(4, 1, 1)
    out = ops.attention(g, value * 0, key, value, score="additive")
    close(out[2:].flatten().cpu(), torch.tensor([1.0, 1.5]))


def test_inputs_that_depend_on_each_other():
    g = random_edges(5, 5, 12).graph()
    x = torch.randn(5, 2, 2, dtype=torch.float64, requires_grad=True)
    for run in (lambda x: ops.attention(g, x, x), lambda x: ops.attention(g, x.sin(), x.cos(), x)):
        close(*(torch.autograd.grad(run(x).sum(), x, create_graph=flag) for flag in (False, True)))
        assert torch.autograd.gradgradcheck(run, x)


@every_score
def test_nothing_is_saved_per_edge(score):
    edges = random_edges(4, 4, 1000)
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: sizes.append(t.numel()) or t, lambda t: t
    ):
        out = ops.attention(
            edges.graph(), **arguments(edges, score, 2, "cpu"), score=score, dropout=0.5
        )
        out.sum().backward()
    assert 0 < sum(sizes) < 200


@every_score
@pytest.mark.parametrize(("heads", "size"), [(1, 40), (2, 1), (3, 7), (8, 16), (5, 33), (19, 4)])
@pytest.mark.parametrize("by_edge", ["nothing", "multipliers", "gradients"])
def test_rows_of_every_length(backend, score, heads, size, by_edge):
    """The CPU takes a row in stretches of 32 edges, and its heads in vectors."""
    degrees = torch.tensor([0, 1, 2, 15, 31, 32, 33, 0, 64, 65, 700, 3])
    ends = torch.randint(12, (int(degrees.sum()),)), torch.repeat_interleave(degrees)
    g = dgl.graph(ends, num_nodes=12).to(backend)
    keys = (12, heads, 1 if score == "additive" else size)
    inputs = {"query": torch.randn(keys), "key": torch.randn(keys)}
    inputs["value"] = torch.randn(12, heads, size)
    if score == "gatv2":
        inputs["vector"] = torch.randn(heads, size) / size**0.5
    if by_edge != "nothing":
        inputs["edge_weight"] = torch.rand(g.num_edges())
    learnt = [name for name in inputs if name != "edge_weight" or by_edge == "gradients"]
    options = {"dropout": 0.3 * (by_edge != "nothing"), "get_attention": by_edge == "gradients"}

    def results(dtype):
        torch.manual_seed(1)
        given = {k: x.to(backend, dtype).requires_grad_(k in learnt) for k, x in inputs.items()}
        outputs = tree_leaves(ops.attention(g, **given, score=score, **options))
        loss = sum(each.sin().sum() for each in outputs)
        return outputs, torch.autograd.grad(loss, [given[name] for name in learnt])

    with portable_only():
        expected = results(torch.float64)
    close(results(torch.float64), expected, atol=1e-10, rtol=0)
    for got, want in zip(*map(tree_leaves, (results(torch.float32), expected)), strict=True):
        assert_near(got, want.cpu(), torch.float32)
