"""Every case of the op table under higher derivatives, torch.func and the tracers."""

import pytest
import torch
from torch.testing import assert_close as close

from op_cases import CASES, Edges, make_inputs

# Parallel edges, a hub, and a source and a destination without edges.
EDGES = Edges(torch.tensor([0, 2, 1, 0, 2, 2]), torch.tensor([1, 0, 1, 1, 3, 1]), 4, 4)
every_call = pytest.mark.parametrize(
    "call",
    [pytest.param(call, id=f"{c.name}-{i}") for c in CASES for i, call in enumerate(c.small)],
)


def inputs_for(call):
    """Jittered, so that no two messages tie and none sits on a kink."""
    return tuple(t + torch.rand_like(t) / 16 for t in make_inputs(call, EDGES, torch.float64))


def flat(function, structure):
    def run(*inputs):
        result = function(structure, *inputs)
        return torch.cat([t.flatten() for t in (result if isinstance(result, tuple) else [result])])

    return run


@every_call
def test_first_and_second_derivatives(call):
    run = flat(call.run, EDGES.graph(None))
    inputs = [t.requires_grad_() for t in inputs_for(call)]
    assert torch.autograd.gradcheck(
        run, inputs, check_forward_ad=True, check_batched_grad=True, fast_mode=True
    )
    assert torch.autograd.gradgradcheck(run, inputs, check_fwd_over_rev=True, fast_mode=True)


@every_call
def test_third_derivative(call):
    def third(run):
        inputs = [t.clone().requires_grad_() for t in values]
        scalar = run(*inputs).sin().sum()
        for _ in range(3):
            grads = torch.autograd.grad(scalar, inputs, create_graph=True)
            scalar = sum(grad.sin().sum() for grad in grads)
        return grads

    values = inputs_for(call)
    close(third(flat(call.run, EDGES.graph(None))), third(flat(call.reference, EDGES)))


@every_call
def test_function_transforms(call):
    inputs = inputs_for(call)
    everything = tuple(range(len(inputs)))
    jacrev, jacfwd, vmap = torch.func.jacrev, torch.func.jacfwd, torch.func.vmap

    def results(run):
        def energy(*values):
            return run(*values).sin().sum()

        batch = torch.stack([inputs[-1], inputs[-1] * 1.5, -inputs[-1]], -1)
        last_only = (*[None] * (len(inputs) - 1), -1)
        return (
            jacrev(run, everything)(*inputs),
            jacfwd(jacrev(energy, everything), everything)(*inputs),
            jacfwd(jacfwd(energy, everything), everything)(*inputs),
            vmap(torch.func.grad(energy, everything), last_only)(*inputs[:-1], batch),
        )

    g = EDGES.graph(None)
    close(results(flat(call.run, g)), results(flat(call.reference, EDGES)))
    # The caches that were filled under the transforms hold ordinary tensors.
    close(flat(call.run, g)(*inputs), flat(call.reference, EDGES)(*inputs))


@every_call
def test_traced_forward_and_backward(call):
    torch._dynamo.reset()
    inputs = [t.requires_grad_() for t in inputs_for(call)]
    compiled = torch.compile(flat(call.run, EDGES.graph(None)), backend="aot_eager", fullgraph=True)
    got, want = compiled(*inputs), flat(call.reference, EDGES)(*inputs)
    close(got, want)
    close(*(torch.autograd.grad(out.sin().sum(), inputs) for out in (got, want)))
