import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from edgewise._kernels.backend import core
from edgewise._kernels.perceptron import LEAKY_RELU, NONE, RELU, SILU, Activation, perceptron
from edgewise.errors import DGLError

ACTIVATIONS = [Activation(NONE), Activation(RELU), Activation(LEAKY_RELU, 0.25), Activation(SILU)]


def operands(rows, widths, dtype=torch.float64):
    torch.manual_seed(0)
    made = [torch.randn(rows, widths[0], dtype=dtype)]
    for before, after in itertools.pairwise(widths):
        made += (
            torch.randn(after, before, dtype=dtype) / before**0.5,
            torch.randn(after, dtype=dtype),
        )
    return [each.requires_grad_() for each in made]


def in_torch(x, parameters, activations):
    for i, activation in enumerate(activations):
        x = activation.in_torch(F.linear(x, *parameters[2 * i : 2 * i + 2]))
    return x


def results(function, inputs, activations):
    out = function(inputs[0], inputs[1:], activations)
    wanted = [each for each in inputs if each is not None and each.requires_grad]
    return [out, *torch.autograd.grad(out, wanted, out.detach().cos() / len(out))]


@pytest.mark.parametrize("activations", list(itertools.product(ACTIVATIONS, repeat=2)))
def test_derivatives_of_any_order(activations):
    def function(x, *parameters):
        return perceptron(x, parameters, activations)

    inputs = operands(3, (3, 2, 2))
    assert torch.autograd.gradcheck(function, inputs, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("rows", "widths"),
    [(1, (1, 1, 1, 1, 1)), (49, (7, 33, 5, 70, 2)), (2500, (32, 16, 101, 64, 48))],
)
def test_every_instruction_set_and_thread_count(dtype, rows, widths):
    inputs, activations = operands(rows, widths, dtype), ACTIVATIONS[::-1]
    want = results(in_torch, inputs, activations)
    for name in core.supported_isas():
        core.set_isa(name)
        found = []
        for count in (1, 3):
            torch.set_num_threads(count)
            found.append(results(perceptron, inputs, activations))
        assert_close(found[0], want)
        assert_close(found[1], found[0], rtol=0, atol=0)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_extreme_numbers_go_as_in_torch(activation):
    values = [0, math.nan, math.inf, -math.inf, 200, -200, 1e30, -1e30, 1e-30]
    x, weight = torch.tensor(values)[:, None].requires_grad_(), torch.ones(1, 1, requires_grad=True)
    outs = [function(x, [weight, None], [activation]) for function in (perceptron, in_torch)]
    assert_close(*outs, equal_nan=True)
    assert_close(*(torch.autograd.grad(out.sum(), x) for out in outs), equal_nan=True)


@pytest.mark.parametrize("left_out", [0, 2, 3, 4])
def test_frozen_operands_and_missing_biases(left_out):
    inputs, activations = operands(60, (5, 6, 7)), ACTIVATIONS[2:]
    inputs[left_out] = None if left_out in (2, 4) else inputs[left_out].detach()
    assert_close(results(perceptron, inputs, activations), results(in_torch, inputs, activations))


@pytest.mark.parametrize("makes_graph", [False, True])
def test_a_shared_weight_gets_the_sum_and_its_hook_runs_once(makes_graph):
    (x, *layer), activations, calls = operands(9, (4, 4)), ACTIVATIONS[2:], []
    want = torch.autograd.grad(in_torch(x, layer * 2, activations).sum(), layer)
    layer[0].register_hook(calls.append)
    out = perceptron(x, layer * 2, activations)
    assert_close(torch.autograd.grad(out.sum(), layer, create_graph=makes_graph), want)
    assert len(calls) == 1


def test_strided_rows_and_no_gradients():
    x, *parameters = operands(9, (9, 3, 2))
    with torch.no_grad():
        found = perceptron(x.T, parameters, ACTIVATIONS[2:])
        assert_close(found, in_torch(x.T, parameters, ACTIVATIONS[2:]))


@pytest.mark.parametrize(
    "change",
    [torch.Tensor.float, torch.Tensor.to_sparse, lambda t: t[..., :1], lambda t: t.to("meta")],
)
@pytest.mark.parametrize("place", range(1, 5))
def test_operands_that_do_not_fit_are_left_to_torch(change, place):
    x, *parameters = inputs = operands(9, (4, 3, 2))
    parameters[place - 1] = change(inputs[place])
    assert perceptron(x, parameters, ACTIVATIONS[2:]) is None


def test_the_core_checks_its_room():
    x, *parameters = operands(9, (4, 3, 2))
    network = x, ACTIVATIONS[2:], parameters, x.new_empty(9, 4)
    with pytest.raises(DGLError, match="hidden"):
        core.perceptron((-1, 1), network, x.new_empty(9, 2))
