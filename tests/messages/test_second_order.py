"""The lean SiLU and layer norm have torch's derivatives, and are used in edge networks."""

import pytest
import torch
import torch.nn.functional as F

import dgl.function as fn
from edgewise.fusion import second_order
from fusion_cases import EDGES, NODES, assert_same_unfused, drawn, small_graph, with_derivatives


def by_x_twice(y, x, inputs):
    """As in training on forces: the first derivative is taken by x alone."""
    (forces,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
    return torch.autograd.grad(forces.square().sum(), inputs)


@pytest.mark.parametrize("count", [0, 1, 2], ids=["plain", "weight", "weight and bias"])
def test_layer_norm(count):
    x, *given = inputs = [drawn(7, 5), *(drawn(5, seed=seed) for seed in range(count))]
    weight, bias = [*given, None, None][:2]
    ours, theirs = (
        second_order.layer_norm(x, weight, bias, 0.01),
        F.layer_norm(x, [5], weight, bias, 0.01),
    )
    torch.testing.assert_close(with_derivatives([ours], inputs), with_derivatives([theirs], inputs))
    torch.testing.assert_close(by_x_twice(ours, x, inputs), by_x_twice(theirs, x, inputs))


def test_silu():
    x = (drawn(7, 5) * 10).detach().requires_grad_()
    torch.testing.assert_close(by_x_twice(second_order.silu(x), x, x), by_x_twice(F.silu(x), x, x))
    assert torch.autograd.gradgradcheck(second_order.silu, x, check_batched_grad=True)

    def slope(x):
        return torch.autograd.grad(second_order.silu(x).sum(), x, create_graph=True)[0]

    assert torch.autograd.gradgradcheck(slope, x)


@pytest.mark.parametrize("fuses_everything", ["whole"], indirect=True)
def test_they_follow_a_sum_of_the_ends(fuses_everything):
    histories = []

    def program():
        g, inputs = small_graph(), (drawn(NODES, 4), drawn(EDGES, 4), drawn(4))
        g.ndata["x"], e, weight = inputs
        g.apply_edges(fn.u_add_v("x", "x", "m"))
        normal = F.layer_norm(g.edata["m"] + e, [4], weight)
        result = F.silu(normal)
        histories.append([each.grad_fn.name() for each in (normal, result)])
        return by_x_twice(result, inputs[0], inputs)

    assert_same_unfused(program)
    assert histories[0] == ["_LayerNormBackward", "_SiluBackward"] != histories[1]


def test_autocast_during_backward_costs_no_digits():
    x, weight = inputs = drawn(7, 5, dtype=torch.float32), drawn(5, dtype=torch.float32)
    ours, theirs = (
        second_order.layer_norm(x, weight, None, 0.01),
        F.layer_norm(x, [5], weight, None, 0.01),
    )
    with torch.autocast("cpu"):
        torch.testing.assert_close(by_x_twice(ours, x, inputs), by_x_twice(theirs, x, inputs))


def view_written(hidden):
    hidden[:, :2].data.zero_()


@pytest.mark.parametrize("fuses_everything", ["whole"], indirect=True)
@pytest.mark.parametrize(
    "meddle",
    [
        None,
        view_written,
        lambda hidden: hidden.mul_(2),
        lambda hidden: hidden.register_hook(lambda grad: None if grad is None else 2 * grad),
    ],
)
def test_a_gated_network(meddle, fuses_everything):
    histories = []

    def program():
        g, inputs = small_graph(), (drawn(NODES, 4), drawn(3, 4), drawn(3))
        g.ndata["x"], weight, bias = inputs
        g.apply_edges(fn.u_add_v("x", "x", "m"))
        hidden = F.silu(g.edata["m"])
        if meddle:
            meddle(hidden)
        mapped = F.linear(hidden, weight, bias)
        gate = torch.sigmoid(mapped)
        histories.append([each.grad_fn.name() for each in (mapped, gate)])
        return with_derivatives([gate], inputs), by_x_twice(gate, inputs[0], inputs)

    assert_same_unfused(program)
    assert meddle or histories[0] == ["_LinearBackward", "_SigmoidBackward"]
